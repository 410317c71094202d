"""The twin as a `Plant`. Time passes only in `drive`, so the same targets give the same episode."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from robots._shared.arms.body import strongest
from robots._shared.simulation.mujoco_canvas import Canvas
from robots._shared.simulation.mujoco_twin import advance, force_on
from robots.arx_x5.embodiment import HOME, IMAGE_SIZE, MAX_OPENING_M, TABLE_Z, TICK_S
from robots.arx_x5.model import FINGERS, joint_span
from robots.arx_x5.names import ARMS
from robots.arx_x5.tasks import INSTRUCTIONS, PICK, check_task
from robots.arx_x5.twin.scene import BLUE, CAN, RED, build_model
from rpent.geometry.vectors import Array, length
from rpent.plant import Posture

_LIFTED_M = 0.05
_AT_REST_M_PER_S = 0.01


class Twin:
    """The simulation of one episode. Render it and close it on the same thread."""

    def __init__(self, task_id: int = PICK, seed: int = 0) -> None:
        check_task(task_id)
        self._task_id = task_id
        self.model = build_model(seed)
        self.data = mujoco.MjData(self.model)
        self._spans = {arm: joint_span(self.model, arm) for arm in ARMS}
        self._grips: dict[str, float] = {}
        self._canvas: Canvas | None = None
        for span in self._spans.values():
            self.data.qpos[span] = [*HOME, *[MAX_OPENING_M / 2] * 2]
        self.drive(dict.fromkeys(ARMS, Posture(HOME, 1.0)))

    def instruction(self) -> str:
        return INSTRUCTIONS[self._task_id]

    def read(self) -> dict[str, Posture]:
        return {
            arm: Posture(self.data.qpos[span][: len(HOME)].copy(), self._grips[arm])
            for arm, span in self._spans.items()
        }

    def drive(self, targets: Mapping[str, Posture]) -> None:
        for arm in ARMS:
            # The servos are in the order of the joints.
            grip = self._grips[arm] = targets[arm].grip
            fingers = [grip * MAX_OPENING_M / 2] * 2
            self.data.ctrl[self._spans[arm]] = [*targets[arm].joints, *fingers]
        advance(self.model, self.data, TICK_S)

    def pictures(self, cameras: Sequence[str]) -> dict[str, NDArray[np.uint8]]:
        return {name: self.draw(name, depth=False)[0] for name in cameras}

    def close(self) -> None:
        if self._canvas is not None:
            self._canvas.close()
            self._canvas = None

    # The methods below are not part of `Plant`.

    def draw(
        self, camera: str, *, depth: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        self._canvas = self._canvas or Canvas(self.model)
        return self._canvas.draw(self.data, camera, IMAGE_SIZE, depth=depth)

    def opening(self, arm: str) -> float:
        return max(0.0, float(self.data.qpos[self._spans[arm]][len(HOME) :].sum()))

    def force(self, arm: str) -> float:
        return self.strongest_force(arm)[0]

    def strongest_force(self, arm: str) -> tuple[float, str | None]:
        """The greatest force on an arm, and its link unless it is on the hand."""
        hand = force_on(self.data, (f"{arm}/{name}" for name in ("link6", *FINGERS)))
        first = self.model.body(f"{arm}/link1").id
        return strongest(hand, self.data.cfrc_ext[first : first + len(HOME) - 1, 3:])

    def objects(self) -> dict[str, Array]:
        """Each object's centre, for tests. No RPC method exposes it."""
        return {name: self.data.body(name).xpos.copy() for name in (RED, BLUE, CAN)}

    def solved(self) -> bool:
        """Whether the task is done at this moment."""
        block, touching = self.data.geom(RED), self._touching(RED)
        lowest = block.xpos[2] - np.abs(block.xmat[6:]) @ self.model.geom(RED).size
        if self._task_id == PICK:
            held = any({f"{arm}/{name}" for name in FINGERS} <= touching for arm in ARMS)
            return held and bool(lowest > TABLE_Z + _LIFTED_M)
        resting = length(self.data.joint(RED).qvel[:3]) < _AT_REST_M_PER_S
        return touching == {BLUE} and resting and bool(lowest > self.data.body(BLUE).xpos[2])

    def _touching(self, name: str) -> set[str]:
        pairs = self.model.geom_bodyid[self.data.contact.geom]
        bodies = pairs[(pairs == self.model.body(name).id).any(axis=1)]
        return {self.model.body(int(body)).name for body in bodies.flat} - {name}
