"""What RLDX has been shown of the last few control steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from skills.models.rldx.contract import INSTRUCTION


class History:
    """One unbroken stretch of the policy's work on one instruction."""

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
        """Count a control step, and look if it is in the past of a request after chunks like this.

        Rendering costs far more than physics, and at 8 steps a chunk half the steps go unseen.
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
        """The last step by then that was seen. Before the start, the start stands in."""
        return max((seen for seen in self._moments if seen <= step), default=min(self._moments))
