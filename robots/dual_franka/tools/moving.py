"""Small moves of one arm, its gripper, and the return of both arms to their rest posture."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from scipy.spatial.transform import Rotation

from robots.dual_franka import ARMS
from robots.dual_franka.tools.setup import cell_setup
from rpent.arguments import Xyz
from rpent.context import Context
from rpent.errors import Stopped
from rpent.geometry.pose import Pose, turn_between
from rpent.geometry.vectors import length, vector
from rpent.tool import tool
from skills.arm import Arm, Servo
from skills.tools.gripper import set_gripper

_PRECISE = Servo(tolerance=0.001, turn_tolerance=0.005, max_steps=200)
_RETURN = Servo(tolerance=0.003, turn_tolerance=0.02, max_steps=200)
_AT_REST_RAD = 0.02
_MAX_RELAX_STEPS = 200


def _metres(delta: list[float]) -> list[float]:
    if max(map(abs, delta)) > 1:
        raise ValueError("must be in metres; 1 cm is 0.01")
    return delta


def _radians(delta: list[float]) -> list[float]:
    if max(map(abs, delta)) > 3.1416:
        raise ValueError("must be in radians, -3.14 to 3.14; 10 degrees is 0.175")
    return delta


@tool("moves")
def move_delta(
    context: Context, arm: str, delta_xyz: Annotated[Xyz, AfterValidator(_metres)]
) -> dict[str, Any]:
    """Move one hand in a straight line by an offset, keeping its orientation and grip.

    Args:
        delta_xyz: The offset [x, y, z] in metres, in the right_base frame for either arm.
    """
    hand = Arm(context, arm)
    return _go(hand, hand.pose.moved(delta_xyz))


@tool("moves")
def rotate_delta(
    context: Context, arm: str, delta_rpy: Annotated[Xyz, AfterValidator(_radians)]
) -> dict[str, Any]:
    """Turn one hand about its fingertips, which stay in place, keeping the grip.

    Args:
        delta_rpy: Radians about the fixed x, then y, then z axis of right_base.
    """
    hand = Arm(context, arm)
    turn = vector(Rotation.from_euler("xyz", delta_rpy).as_matrix())
    return _go(hand, Pose(hand.pose.position, turn @ hand.pose.rotation))


@tool("moves")
def open_gripper(context: Context, arm: str) -> dict[str, Any]:
    """Open one gripper fully, while its hand stays in place."""
    return _grip(context, arm, -1)


@tool("moves")
def close_gripper(context: Context, arm: str) -> dict[str, Any]:
    """Close one gripper. `holding` tells whether something is between the fingers."""
    report = _grip(context, arm, 1)
    # To close on nothing is what was asked for, as in the smoke test.
    empty = report["stop_reason"] == "empty_grasp"
    return report | ({"reached": True, "stop_reason": "reached"} if empty else {})


@tool("moves")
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
    hands = [Arm(context, arm) for arm in ARMS]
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
    """Open both grippers and take the arms to their rest posture, as before a new attempt."""
    context.episode.robot.rpc.call("franka.begin_reset")
    try:
        _check_way_to_rest(context)
        for hand in (Arm(context, arm) for arm in ARMS):
            hand.grip(hand.info.max_opening)
        return _relax(context)
    except Stopped as stopped:
        return stopped.reason
    finally:
        # The gate halts only a robot that has moved, and the task's caps must return.
        if not context.ticks:
            context.episode.robot.halt()


def _check_way_to_rest(context: Context) -> None:
    """The arcs are checked step by step. A limit that even a straight way meets is known now."""
    for arm, pose in cell_setup(context)["rest_poses"].items():
        context.check_path(arm, Pose.from_quat(pose[:3], pose[3:]))


def _relax(context: Context) -> str:
    context.caller.status = "to the rest posture"
    drifts: list[float] = []
    _, give_rad = cell_setup(context).get("give", (0, 0))
    for _ in range(_MAX_RELAX_STEPS):
        drifts.append(max(arm["drift_l2"] for arm in context.state.shown["joint_health"].values()))
        if drifts[-1] < _AT_REST_RAD + give_rad:
            return "reached"
        if any(context.state.arms[n].force > arm.max_force for n, arm in context.info.arms.items()):
            return "force_limit"
        if len(drifts) > 5 and drifts[-6] - drifts[-1] < 0.002:
            return "stalled"
        context.advance(lambda: context.episode.robot.step("franka.relax"))
    return "max_steps"


def _go(hand: Arm, goal: Pose) -> dict[str, Any]:
    start = hand.pose
    distance = length(goal.position - start.position)
    angle = length(turn_between(start.rotation, goal.rotation))
    # A small move is made slowly: an overshoot would count against the cap on a call's travel.
    # A soft arm needs a lead to move at all, and comes less near.
    give_m, give_rad = cell_setup(hand.context).get("give", (0, 0))
    servo = replace(
        _PRECISE,
        tolerance=_PRECISE.tolerance + give_m / 4,
        turn_tolerance=_PRECISE.turn_tolerance + give_rad / 2,
        lead=max(0.005, distance / 4) + give_m,
        turn_lead=max(0.04, angle / 4) + give_rad,
    )
    motion = hand.move(goal, servo)
    return motion.report() | {
        "arm": hand.name,
        "moved_xyz": hand.pose.position - start.position,
        "final_dist_m": motion.distance,
        "final_angle_rad": motion.angle,
    }


def _grip(context: Context, arm: str, gripper: int) -> dict[str, Any]:
    report = set_gripper.function(context, arm=arm, gripper=gripper)
    assert isinstance(report, dict)
    kept = ("reached", "stop_reason", "opening", "holding")
    return {"arm": arm} | {key: report[key] for key in kept}
