"""A MuJoCo camera's calibration and depth, in the conventions of `rpent.geometry.camera`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.camera import pinhole
from rpent.geometry.vectors import Array


def intrinsics(model: Any, camera: str, height: int, width: int) -> Array:
    return pinhole(height, width, float(np.radians(model.camera(camera).fovy[0])))


def cam2world(data: Any, camera: str) -> Array:
    """MuJoCo's cameras look along -z with +y up; ours look along +z with +y down."""
    view = data.camera(camera)
    matrix = np.eye(4)
    matrix[:3, :3] = view.xmat.reshape(3, 3) * [1.0, -1.0, -1.0]
    matrix[:3, 3] = view.xpos
    return matrix


def clip_planes(model: Any) -> tuple[float, float]:
    """The nearest and farthest depth that is drawn, in metres."""
    return model.vis.map.znear * model.stat.extent, model.vis.map.zfar * model.stat.extent


def metric_depth(model: Any, buffer: NDArray[np.float32]) -> NDArray[np.float32]:
    """Metres from an OpenGL depth buffer, and 0 where nothing was drawn."""
    near, far = clip_planes(model)
    depth = near / (1.0 - buffer.astype(np.float64) * (1.0 - near / far))
    return np.where(buffer < 1.0, depth, 0.0).astype(np.float32)
