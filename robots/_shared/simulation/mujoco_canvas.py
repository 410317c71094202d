"""Renders a MuJoCo model's cameras offscreen."""

from __future__ import annotations

import importlib
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from robots._shared.simulation.graphics import select_backend
from robots._shared.simulation.mujoco_camera import metric_depth


class Canvas:
    """One GL context for every camera, which gives colour and depth in a single pass."""

    def __init__(self, model: Any) -> None:
        self._model = model
        # `mujoco.GLContext` was bound when MuJoCo was imported, perhaps before we chose a backend.
        backend = importlib.import_module(f"mujoco.{select_backend().replace('glx', 'glfw')}")
        self._gl = backend.GLContext(model.vis.global_.offwidth, model.vis.global_.offheight)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(model, 500)

    def draw(
        self, data: Any, name: str, size: tuple[int, int], *, depth: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        """A camera's upright image of `size` rows and columns, and if asked its depth."""
        camera = mujoco.MjvCamera()
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        camera.fixedcamid = self._model.camera(name).id
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, mujoco.MjvOption(), None, camera, everything, self._scene
        )
        area = mujoco.MjrRect(0, 0, size[1], size[0])
        rgb = np.empty((*size, 3), np.uint8)
        buffer = np.empty(size, np.float32) if depth else None
        self._gl.make_current()
        mujoco.mjr_render(area, self._scene, self._context)
        mujoco.mjr_readPixels(rgb, buffer, area, self._context)
        metres = None if buffer is None else metric_depth(self._model, buffer[::-1])
        return np.ascontiguousarray(rgb[::-1]), metres

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()
