"""Passes observations and actions between the agent's thread and the evaluator's requests."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bridges.xpolicylab.wire import Observation
from rpent.errors import Fault, Refused
from rpent.plant import Posture

Targets = Mapping[str, Posture]


class Exchange:
    """One episode's exchange. To the robot it is a `Plant`; the evaluator observes and takes."""

    def __init__(self, first: Observation) -> None:
        self.ended = threading.Event()
        self._seen = first
        self._last: Targets = first.postures
        self._offered: Targets | None = None
        self._unobserved = False
        """Whether the evaluator has taken an action, and not yet sent the next observation."""
        self._change = threading.Condition()

    def instruction(self) -> str:
        return self._seen.instruction

    def read(self) -> Targets:
        return self._seen.postures

    def pictures(self, cameras: Sequence[str]) -> dict[str, NDArray[np.uint8]]:
        pictures = self._seen.pictures
        if missing := sorted(set(cameras) - set(pictures)):
            raise Fault(f"The evaluator sent no image of {', '.join(missing)}.")
        return {camera: pictures[camera] for camera in cameras}

    def drive(self, targets: Targets) -> None:
        with self._change:
            self._offered = targets
            self._change.notify_all()
            self._change.wait_for(lambda: self._is_done() or self.ended.is_set())
            if not self._is_done():
                raise Refused("The episode has ended.")

    def observe(self, observation: Observation) -> None:
        with self._change:
            self._seen, self._unobserved = observation, False
            self._change.notify_all()

    def take(self, timeout_s: float) -> Targets | None:
        """The next targets, or None if the agent has none in time. Once ended, the arms hold."""
        with self._change:
            self._change.wait_for(lambda: self._offered or self.ended.is_set(), timeout_s)
            if self.ended.is_set():
                return self._last
            targets, self._offered = self._offered, None
            if targets is not None:
                self._last, self._unobserved = targets, True
            return targets

    def end(self) -> None:
        """End the episode. A waiting `drive` fails, and its targets are discarded."""
        with self._change:
            self.ended.set()
            self._change.notify_all()

    def _is_done(self) -> bool:
        return self._offered is None and not self._unobserved
