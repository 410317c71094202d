"""One LIBERO task in the simulator: reset it to a seed, step it, and render it."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robots._shared.simulation import robosuite_camera
from robots.libero.stock import begin_episode, build_env
from robots.libero.tasks import SETTLING_ACTION, TaskFiles
from robots.libero.versions import simulator_versions
from rpent.errors import BadInput
from rpent.geometry.vectors import Array


class Scene:
    """The simulator of one LIBERO task."""

    step: Callable[[Array], bool]
    """Runs one native action, and returns whether the task is solved."""

    def __init__(
        self,
        files: TaskFiles,
        *,
        stock_stepping: bool = False,
        cached: bool = False,
        drawn: bool = True,
    ) -> None:
        """With `cached`, the compiled model is loaded from the disk cache or saved to it.

        A scene that is not `drawn` has no textures. It has the same physics, and loads sooner.
        """
        from robots.libero.fast_step import is_checked

        self.files = files
        self.fast = not stock_stepping and is_checked(simulator_versions())
        if self.fast:
            self.env = _build_fast(files, cached=cached, drawn=drawn)
        else:
            self.env = build_env(files, has_offscreen_renderer=drawn, hard_reset=False)
        self.model: Any = self.env.sim.model._model
        self.data: Any = self.env.sim.data._data
        self.arm: Any = self.env.robots[0]
        # Stock LIBERO builds its model again on reset, which adds a second copy of these
        # samplers. They use up random numbers before the fixtures are placed, so a scene is the
        # stock one only if ours draw as many.
        self.env.env.object_property_initializers *= 2

    @property
    def instruction(self) -> str:
        """The instruction in the task's file. The benchmark's list is wrong for `_task` suites."""
        words = self.files.instruction or self.env.language_instruction
        return words if isinstance(words, str) else " ".join(words)

    def reset(self, seed: int) -> None:
        """Reset to the scene that a fresh stock env has for this seed, whatever ran before."""
        from robots.libero.fast_step import FastStep

        self.arm.gripper.current_action = np.zeros(self.arm.gripper.dof)
        begin_episode(self.env, self.files, seed, self._unplace_fixtures)
        self.step = FastStep(self.env.env) if self.fast else self._stock_step
        # robosuite's first step begins from the arm's pose at the reset, before the stored state
        # was set. That moves the hand by millimetres, and only its own loop does it.
        solved = self._stock_step(np.array(SETTLING_ACTION))
        for _ in range(self.files.settling_steps - 1):
            solved = self.step(np.array(SETTLING_ACTION))
        if solved and self.files.initial_states is None:
            raise BadInput(f"The task's goal is met before anything has moved, with seed {seed}.")

    def render(
        self, camera: str, height: int, width: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """Colour and the depth buffer as robosuite gives them: upside down, and not metric."""
        return robosuite_camera.render(self.env.sim, camera, height, width)

    def close(self) -> None:
        """Free the GL context now. Left to the collector, it would free the next scene's."""
        self.env.close()
        vars(self).clear()
        gc.collect()

    def _unplace_fixtures(self) -> None:
        """LIBERO puts an object into a fixture on the assumption that the model is new."""
        for fixture in self.env.env.fixtures:
            body, declared = self.model.body(fixture.root_body), fixture.get_obj()
            body.pos = np.array(declared.get("pos", "0 0 0").split(), float)
            body.quat = np.array(declared.get("quat", "1 0 0 0").split(), float)

    def _stock_step(self, action: Array) -> bool:
        return bool(self.env.step(action)[2])


def _build_fast(files: TaskFiles, *, cached: bool, drawn: bool) -> Any:
    """An env whose model holds no images. If it is drawn, they go straight to the renderer."""
    from robots.libero.model_cache import cache_folder, compiling_through

    folder = cache_folder() if cached else None
    if not drawn:
        with compiling_through(folder, lambda images: None):
            return build_env(files, has_offscreen_renderer=False, hard_reset=False)
    from robots.libero.rendering import RenderContext, Upload, upload_textures

    textures: dict[str, Upload] = {}
    with compiling_through(folder, lambda images: textures.update(upload_textures(images))):
        env = build_env(files, has_offscreen_renderer=False, hard_reset=False)
    RenderContext(env.sim, textures)
    return env
