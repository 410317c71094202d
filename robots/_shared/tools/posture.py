"""Takes the arms back to their rest posture, as a tool and before a new attempt."""

import functools
from typing import Annotated, Any

from pydantic import Field

from robots._shared.tools.setup import cell_setup
from rpent.episode.context import Context
from rpent.errors import Stopped
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import capped
from rpent.tool import tool
from skills.motion.arm import Arm
from skills.motion.servo import Servo
from skills.motion.world import shapes_of
from skills.tools.outcome import observed

_RETURN = Servo(tolerance=0.003, turn_tolerance=0.02, max_steps=200)
_AT_REST_RAD = 0.02
_MAX_RELAX_STEPS = 200
_LOOK_AHEAD_RAD = 0.2


@tool("moves")
@observed
def recover_joint_posture(
    context: Context,
    reason: Annotated[str, Field(max_length=2000)] = "",
    return_to_start: bool = True,
) -> dict[str, Any]:
    """Untwist every arm by taking its joints to the rest posture. The grips are kept.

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
        context.pause()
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
    arms, steps = [Arm(context, name) for name in context.info.arms], 0.0
    rests = {arm: Pose.from_xyz_quat(at) for arm, at in cell_setup(context)["rest_poses"].items()}
    # An env server of release 0.1.0 serves no model of the arm, and cannot slow `franka.relax`.
    brakes = {arm: arm.brake() for arm in arms if context.info.has_body}
    while steps < _MAX_RELAX_STEPS:
        drifts.append(max(arm["drift_l2"] for arm in context.state.shown["joint_health"].values()))
        if drifts[-1] < _AT_REST_RAD + give_rad:
            return "reached"
        for arm in (each for each in arms if each.state.felt > each.info.max_force):
            arm.ease_off(_ahead(arm, rests[arm.name]), arm.info.max_force)
            return "force_limit"
        if len(drifts) > 5 and drifts[-6] - drifts[-1] < 0.002:
            return "stalled"
        shares = [brake.share(a.state, _ahead(a, rests[a.name])) for a, brake in brakes.items()]
        share = min(shares, default=1.0)
        step = ("franka.relax", share) if share < 1 else ("franka.relax",)
        context.advance(functools.partial(context.episode.robot.step, *step))
        steps += share
        if share < 1:
            drifts.clear()
        for arm in arms:
            arm.hand.trace.append(arm.state)
    return "max_steps"


def _ahead(arm: Arm, rest: Pose) -> Pose:
    """Where one step of the joints towards their rest posture takes the hand."""
    body = shapes_of(arm.context, arm.name).body
    if body is not None and arm.state.joints is not None:
        way = capped(body.rest - arm.state.joints, _LOOK_AHEAD_RAD)
        rest = Pose.from_matrix(body.frames((arm.state.joints + way)[None])[0, -1])
    distance, angle = arm.pose.apart_from(rest)
    share = 1 / max(1.0, distance / arm.info.max_lead, angle / arm.info.max_turn)
    return arm.pose.step_toward(rest, share * distance, share * angle)
