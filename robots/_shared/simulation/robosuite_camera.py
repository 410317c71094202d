"""Pictures from a robosuite simulation."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robots._shared.simulation import mujoco_camera
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array


def render(
    sim: Any, camera: str, height: int, width: int
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Colour and the depth buffer as robosuite gives them: upside down, and not metric."""
    import mujoco

    context = sim._render_context_offscreen.con
    if width > context.offWidth or height > context.offHeight:
        # Left to itself, robosuite would upload every texture and mesh again.
        size = max(width, context.offWidth), max(height, context.offHeight)
        mujoco.mjr_resizeOffscreen(*size, context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    rgb, depth = sim.render(width, height, camera_name=camera, depth=True)
    return rgb, depth


def frame(sim: Any, camera: str, size: int, body: Array) -> Frame:
    """A square, upright frame. `body` is the robot's link boxes."""
    model, data = sim.model._model, sim.data._data
    rgb, depth = render(sim, camera, size, size)
    return Frame(
        np.ascontiguousarray(rgb[::-1]),
        mujoco_camera.metric_depth(model, depth[::-1]),
        mujoco_camera.intrinsics(model, camera, size, size),
        mujoco_camera.cam2world(data, camera),
        body,
    )
