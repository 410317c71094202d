"""The geometry of RoboDojo's setup: the table, the two arms and the three cameras.

The world's z is up, the arms face +y, and the right arm stands at +x. Every link has x forwards
when the joints are at 0, where the arm is folded and its hand is level.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rpent.body import Gripper
from rpent.geometry.camera import pinhole
from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import UP, Array, vector
from rpent.robot import ArmInfo

TICK_S = 1 / 25
TABLE_Z = 0.765
IMAGE_SIZE = (480, 640)
MAX_OPENING_M = 0.088
GRIPPER = Gripper(
    # The wrist camera stands out from the palm by this much.
    palm_half_depth=0.07,
    palm_half_width=0.062,
    palm_behind=0.056,
    palm_end=0.1,
    finger_half_depth=0.013,
    finger_thickness=0.012,
    tip_beyond=0.01,
)
SHOULDER_HEIGHT_M, REACH_M = 0.1, 0.75
MAX_JOINT_STEP = 0.15
"""The farthest that a joint's target may be from the joint, in radians."""
SCENE_BOX = ((-0.7, -0.5, TABLE_Z), (0.7, 0.4, TABLE_Z + 0.55))


@dataclass(frozen=True)
class Joint:
    """A revolute joint: its origin (m) and roll in its parent link, its axis and limits (rad)."""

    origin: tuple[float, float, float]
    roll: float
    axis: tuple[int, int, int]
    limits: tuple[float, float]


# RoboDojo's model limits only the last joint. Joints 2 to 5 get the limits of the real arm.
JOINTS = (
    Joint((0, 0, 0.0605), 0, (0, 0, 1), (-3.14, 3.14)),
    Joint((0.02, 0, 0.04), 0, (0, 1, 0), (0, 3.14)),
    Joint((-0.264, 0, 0), math.pi, (0, 1, 0), (0, 3.14)),
    Joint((0.245, 0, -0.056), 0, (0, 1, 0), (-1.57, 1.57)),
    Joint((0.06775, 0.0005, -0.0865), 0, (0, 0, 1), (-1.67, 1.67)),
    Joint((0.02895, 0, 0.0865), -math.pi, (1, 0, 0), (-3.14, 3.14)),
)
LOW, HIGH = vector([joint.limits for joint in JOINTS]).T
HOME: Array = np.zeros(len(JOINTS))

BASES = {
    arm: Pose(vector([x, -0.45, TABLE_Z]), turned(np.eye(3), UP * math.pi / 2))
    for arm, x in (("left", -0.3), ("right", 0.3))
}
FINGERTIPS = Pose(vector([0.15, 0, 0]), vector([[0, 0, 1], [0, 1, 0], [-1, 0, 0]]))
"""The hand's frame in link6."""


@dataclass(frozen=True, eq=False)
class Mount:
    """A camera's pose, in the world or on an arm, and its focal length in pixels."""

    arm: str | None
    """The arm whose link6 carries the camera, or None for one that is fixed in the world."""
    pose: Pose
    focal_px: float

    @property
    def vertical_fov(self) -> float:
        return 2 * math.atan(IMAGE_SIZE[0] / 2 / self.focal_px)

    @property
    def intrinsics(self) -> Array:
        return pinhole(*IMAGE_SIZE, self.vertical_fov)


def _looking(eye: list[float], ahead: list[float], right: list[float]) -> Pose:
    return Pose(vector(eye), np.column_stack([right, np.cross(ahead, right), ahead]))


_SIN, _COS = math.sin(math.radians(30)), math.cos(math.radians(30))
_ON_WRIST = _looking([0.08484, 0, 0.05094], [_COS, 0, -_SIN], [0, -1, 0])
MOUNTS = {
    "head": Mount(None, _looking([0, -0.41, 1.308], [0, _SIN, -_COS], [1, 0, 0]), 288.13),
    **{f"{arm}_wrist": Mount(arm, _ON_WRIST, 397.04) for arm in BASES},
}


def arm_info(arm: str) -> ArmInfo:
    x, y, z = BASES[arm].position.tolist()
    return ArmInfo(
        low=[x - 0.65, y - 0.1, z + 0.004],
        high=[x + 0.65, y + 0.75, z + 0.55],
        shoulder=[x, y, z + SHOULDER_HEIGHT_M],
        reach=REACH_M,
        max_lead=0.02,
        max_turn=0.15,
        max_opening=MAX_OPENING_M,
        home_yaw=-math.pi / 2,
        camera=f"{arm}_wrist",
        gripper=GRIPPER,
    )


def joint_path(start: Array, end: Array) -> Array:
    """Targets (N, 6), one a control step, that start and stop smoothly and end at `end`."""
    cruise = 0.5 * MAX_JOINT_STEP
    count = max(1, math.ceil(math.pi / 2 * np.abs(end - start).max() / cruise))
    shares = (1 - np.cos(np.linspace(0, math.pi, count + 1)[1:])) / 2
    return vector(start + shares[:, None] * (end - start))
