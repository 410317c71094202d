"""Keeps the images of the last few control steps, which RLDX takes as input."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from skills.models.rldx.contract import INSTRUCTION


class History:
    """The recent observations of one uninterrupted rollout on one instruction."""

    def __init__(
        self, instruction: str, offsets: Sequence[int], look: Callable[[], Mapping[str, Any]]
    ) -> None:
        """`offsets` are the control steps whose images it wants, with 0 for now."""
        self.steps = 0
        self._instruction = instruction
        self._offsets = offsets
        self._look = look
        self._moments = {0: look()}

    def advance(self, steps_left: int, chunk_steps: int) -> None:
        """Count a control step, and render it only if a later request will ask for it.

        Rendering costs far more than physics, and at 8 steps a chunk half the steps need none.
        """
        self.steps += 1
        oldest = self._seen_by(self.steps + min(self._offsets))
        self._moments = {step: seen for step, seen in self._moments.items() if step >= oldest}
        if steps_left and any((steps_left + offset) % chunk_steps == 0 for offset in self._offsets):
            self._moments[self.steps] = self._look()

    def observation(self) -> dict[str, Any]:
        """Each camera's images (T, H, W, 3), the present state (1, D) and the instruction."""
        if self.steps not in self._moments:
            self._moments[self.steps] = self._look()
        past = [self._moments[self._seen_by(self.steps + offset)] for offset in self._offsets]
        stacked = {
            key: np.stack([seen[key] for seen in past]) if key.startswith("video.") else value[None]
            for key, value in self._moments[self.steps].items()
        }
        return stacked | {INSTRUCTION: self._instruction}

    def _seen_by(self, step: int) -> int:
        """The latest rendered step at or before `step`, or else the earliest one."""
        return max((seen for seen in self._moments if seen <= step), default=min(self._moments))
