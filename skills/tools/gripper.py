"""Tools that work the fingers."""

from typing import Annotated, Any

from rpent.arguments import Count, Grip, Number, between
from rpent.episode.context import Context
from rpent.errors import BadInput, Stopped
from rpent.tool import tool
from skills.motion.arm import Arm
from skills.tools.outcome import observed

Steps = Annotated[Count, between(1, 200)]


@tool("moves")
@observed
def set_gripper(
    context: Context,
    arm: str | None = None,
    gripper: Grip = 0,
    width: Number | None = None,
    steps: Steps | None = None,
) -> dict[str, Any]:
    """Open or close the fingers, or set their gap, while the hand stays in place.

    `holding` tells whether something is between closed fingers. With no argument it waits.

    Args:
        width: A gap in metres instead of gripper, for tight spots. It is met to about 5 mm.
        steps: The control steps to use. Default: until the fingers rest.
    """
    hand = Arm(context, arm)
    if width is not None and gripper:
        raise BadInput("set_gripper: give gripper or width, not both.")
    check_width(hand, width)
    reason, closing = "reached", False
    try:
        closing = hand.grip(hand.opening_for(gripper) if width is None else width, steps)
    except Stopped as stopped:
        reason = stopped.reason
    if reason == "reached" and gripper == 1 and not hand.holding:
        reason = "empty_grasp"
    return {
        "reached": reason in ("reached", "task_solved"),
        "stop_reason": reason,
        "gripper": gripper,
        "steps": context.ticks,
        "opening": hand.state.opening,
        "holding": None if closing and hand.holding else hand.felt_holding,
    }


@tool("moves")
@observed
def release(context: Context, arm: str | None = None, max_steps: Steps = 20) -> dict[str, Any]:
    """Open the fingers fully, and wait in place for the object to settle.

    Args:
        max_steps: The control steps to use, unless the task ends first.
    """
    hand = Arm(context, arm)
    pose, gaps, reason = hand.pose, [hand.state.opening], "reached"
    while reason == "reached" and context.ticks < max_steps:
        try:
            hand.grip(hand.info.max_opening, 1, pose)
        except Stopped as stopped:
            reason = stopped.reason
        gaps.append(hand.state.opening)
    if (
        reason == "reached"
        and context.info.senses_opening
        and gaps[-1] < 0.85 * hand.info.max_opening
    ):
        reason = "stalled" if gaps[-1] - gaps[-2] < 0.0005 and max_steps > 10 else "max_steps"
    return {
        "reached": reason in ("reached", "task_solved"),
        "stop_reason": reason,
        "start_gripper_opening": gaps[0],
        "peak_gripper_opening": max(gaps),
        "final_gripper_opening": gaps[-1],
    }


def check_width(hand: Arm, width: float | None) -> None:
    if width is not None and not 0 <= width <= hand.info.max_opening:
        raise BadInput(f"width={width:g} must be 0 to {hand.info.max_opening:g} metres.")
