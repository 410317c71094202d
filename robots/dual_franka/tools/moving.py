"""Small moves of one arm, and its gripper."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator
from scipy.spatial.transform import Rotation

# Programs also import these two from here.
from robots.dual_franka.tools.posture import recover_joint_posture as recover_joint_posture
from robots.dual_franka.tools.posture import reset_robot as reset_robot
from robots.dual_franka.tools.setup import cell_setup
from rpent.arguments import Xyz
from rpent.context import Context
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import vector
from rpent.tool import tool
from skills.arm import Arm, Servo
from skills.tools.gripper import set_gripper

_PRECISE = Servo(tolerance=0.001, turn_tolerance=0.005, max_steps=200)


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


def _go(hand: Arm, goal: Pose) -> dict[str, Any]:
    start = hand.pose
    distance, angle = start.apart_from(goal)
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
    report = set_gripper.run(context, {"arm": arm, "gripper": gripper}).data
    kept = ("reached", "stop_reason", "opening", "holding")
    return {"arm": arm} | {key: report[key] for key in kept}
