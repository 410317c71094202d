"""Converts between our poses and MuJoCo's, whose quaternions are wxyz."""

from __future__ import annotations

from typing import Any

from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array


def pose_of(part: Any) -> Pose:
    """Where a site, a body or a geom of `MjData` is now."""
    return Pose(part.xpos.copy(), part.xmat.reshape(3, 3).copy())


def wxyz(pose: Pose) -> Array:
    return pose.quat[[3, 0, 1, 2]]


def placed(pose: Pose) -> dict[str, Array]:
    """The `pos` and `quat` arguments that put a new part of an `MjSpec` at this pose."""
    return {"pos": pose.position, "quat": wxyz(pose)}
