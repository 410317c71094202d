"""Shows each iteration's scores in the terminal, and writes them for TensorBoard."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from bridges.display import Display

_LINES, _SHOWN_SCORES = 10, 4


class Progress:
    """A training's progress display and its TensorBoard writer."""

    def __init__(self, display: Display, logs: Path, done: int, total: int, batch: int) -> None:
        """`batch` is the env steps of an iteration, in all envs together."""
        self._display, self._writer = display, SummaryWriter(str(logs), flush_secs=10)
        self._first, self._total, self._batch = done, total, batch
        self._began = time.monotonic()
        self._scores: dict[str, float] = {}

    def show(self, iteration: int, scores: Mapping[str, float]) -> None:
        each_s = (time.monotonic() - self._began) / (iteration - self._first)
        speed, left_s = self._batch / each_s, each_s * (self._total - iteration)
        for name, value in {**scores, "Speed/steps_per_s": speed}.items():
            self._writer.add_scalar(name if "/" in name else f"Episode/{name}", value, iteration)
        self._scores |= scores
        shown = list(self._scores.items())[:_SHOWN_SCORES]
        parts = [f"{name.rpartition('/')[2]} {value:.3g}" for name, value in shown]
        parts += [f"{speed:,.0f} steps/s", f"{timedelta(seconds=round(left_s))} left"]
        line = f"{iteration}/{self._total}  {'  '.join(parts)}"
        if iteration % math.ceil(self._total / _LINES) == 0 or iteration == self._total:
            self._display.say(line)
        self._display.busy(line)

    def close(self) -> None:
        self._writer.close()
