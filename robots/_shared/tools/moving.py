"""Small moves of one arm, and its gripper."""

from typing import Annotated, Any

from pydantic import AfterValidator
from scipy.spatial.transform import Rotation

from rpent.arguments import Xyz
from rpent.episode.context import Context
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import vector
from rpent.tool import tool
from skills.motion.arm import Arm
from skills.tools.gripper import set_gripper
from skills.tools.motion import move_by
from skills.tools.outcome import observed


def _metres(delta: list[float]) -> list[float]:
    if max(map(abs, delta)) > 1:
        raise ValueError("must be in metres; 1 cm is 0.01")
    return delta


def _radians(delta: list[float]) -> list[float]:
    if max(map(abs, delta)) > 3.1416:
        raise ValueError("must be in radians, -3.14 to 3.14; 10 degrees is 0.175")
    return delta


@tool("moves")
@observed
def move_delta(
    context: Context, arm: str | None = None, *, delta_xyz: Annotated[Xyz, AfterValidator(_metres)]
) -> dict[str, Any]:
    """Move one hand in a straight line by an offset, keeping its orientation and grip.

    Args:
        delta_xyz: The offset [x, y, z] in metres, in the world frame.
    """
    hand = Arm(context, arm)
    return move_by(hand, hand.pose.moved(delta_xyz))


@tool("moves")
@observed
def rotate_delta(
    context: Context, arm: str | None = None, *, delta_rpy: Annotated[Xyz, AfterValidator(_radians)]
) -> dict[str, Any]:
    """Turn one hand about its fingertips, which stay in place, keeping the grip.

    Args:
        delta_rpy: Radians about the fixed x, then y, then z axis of the world frame.
    """
    hand = Arm(context, arm)
    turn = vector(Rotation.from_euler("xyz", delta_rpy).as_matrix())
    return move_by(hand, Pose(hand.pose.position, turn @ hand.pose.rotation))


@tool("moves")
def open_gripper(context: Context, arm: str | None = None) -> dict[str, Any]:
    """Open one gripper fully, while its hand stays in place."""
    return _grip(context, arm, -1)


@tool("moves")
def close_gripper(context: Context, arm: str | None = None) -> dict[str, Any]:
    """Close one gripper. `holding` tells whether something is between the fingers."""
    report = _grip(context, arm, 1)
    # Closing on nothing counts as reached here, as in the smoke test.
    empty = report["stop_reason"] == "empty_grasp"
    return report | ({"reached": True, "stop_reason": "reached"} if empty else {})


def _grip(context: Context, arm: str | None, gripper: int) -> dict[str, Any]:
    arm = context.arm_name(arm)
    report = set_gripper.run(context, {"arm": arm, "gripper": gripper}).data
    kept = ("reached", "stop_reason", "opening", "holding", "disturbed")
    return {"arm": arm} | {key: report[key] for key in kept if key in report}
