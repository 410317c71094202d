"""Takes the arms back to their rest posture, as a tool and before a new attempt."""

from typing import Annotated, Any

from pydantic import Field

from robots._shared.tools.setup import cell_setup
from rpent.episode.context import Context
from rpent.errors import Stopped
from rpent.geometry.pose import Pose
from rpent.tool import tool
from skills.motion.arm import Arm
from skills.motion.hand import hands_of
from skills.motion.servo import Servo
from skills.tools.outcome import observed

_RETURN = Servo(tolerance=0.003, turn_tolerance=0.02, max_steps=200)
_AT_REST_RAD = 0.02
_MAX_RELAX_STEPS = 200


@tool("moves")
@observed
def recover_joint_posture(
    context: Context,
    reason: Annotated[str, Field(max_length=2000)] = "",
    return_to_start: bool = True,
) -> dict[str, Any]:
    """Untwist both arms by taking their joints to the rest posture. The grips are kept.

    Use it when `joint_health` is not ok. The hands travel in arcs and avoid no objects, so rise
    clear of the scene first.

    Args:
        reason: Why, for the record.
        return_to_start: Afterwards, bring each hand back to where it was.
    """
    hands = [Arm(context, arm) for arm in context.info.arms]
    starts, before = [hand.pose for hand in hands], context.state.shown["joint_health"]
    try:
        _check_way_to_rest(context)
        ending = _relax(context)
    except Stopped as stopped:
        ending = stopped.reason
    for hand, start in zip(hands, starts, strict=True):
        if ending == "reached" and return_to_start:
            context.caller.status = f"{hand.name}: return"
            ending = hand.move(start, _RETURN).stop_reason
    return {
        "reached": ending == "reached",
        "stop_reason": ending,
        "joint_health_before": before,
        "joint_health_after": context.state.shown["joint_health"],
    }


def reset_robot(context: Context) -> str:
    """Open the grippers and take the arms to their rest posture, as before a new attempt."""
    context.episode.robot.rpc.call("franka.begin_reset")
    try:
        _check_way_to_rest(context)
        for hand in (Arm(context, arm) for arm in context.info.arms):
            hand.grip(hand.info.max_opening)
        return _relax(context)
    except Stopped as stopped:
        return stopped.reason
    finally:
        # The gate halts only a robot that has moved, and only a halt restores the task's limits.
        if not context.ticks:
            context.episode.robot.halt()


def _check_way_to_rest(context: Context) -> None:
    """Refuse early if even a straight path to rest breaks a limit. Each step is checked too."""
    for arm, pose in cell_setup(context)["rest_poses"].items():
        context.check_path(arm, Pose.from_xyz_quat(pose))


def _relax(context: Context) -> str:
    context.caller.status = "to the rest posture"
    drifts: list[float] = []
    give_rad = max(arm.give[1] for arm in context.info.arms.values())
    for _ in range(_MAX_RELAX_STEPS):
        drifts.append(max(arm["drift_l2"] for arm in context.state.shown["joint_health"].values()))
        if drifts[-1] < _AT_REST_RAD + give_rad:
            return "reached"
        if any(context.state.arms[n].force > arm.max_force for n, arm in context.info.arms.items()):
            return "force_limit"
        if len(drifts) > 5 and drifts[-6] - drifts[-1] < 0.002:
            return "stalled"
        context.advance(lambda: context.episode.robot.step("franka.relax"))
        for name, hand in hands_of(context).items():
            hand.trace.append(context.state.arms[name])
    return "max_steps"
