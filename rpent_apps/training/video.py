"""Records video clips of an env."""

from __future__ import annotations

import itertools
from pathlib import Path

from rpent.errors import BadInput
from rpent.rl.env import BatchedEnv
from rpent_apps.viewer.report.video import Rgb, encode_video


class Clips:
    """Records a video of `length` steps every `interval` steps."""

    def __init__(self, env: BatchedEnv, stem: Path, length: int, interval: int) -> None:
        """A clip of `length` steps starts every `interval` steps, and is named after the first."""
        self._env, self._stem = env, stem
        self._length, self._interval = min(length, interval), interval
        self._frames: list[Rgb] = []
        self._start = 0
        self.written: list[Path] = []

    def film(self, step: int) -> None:
        """Add a frame to the clip, if one is due. Call it before each step."""
        if not self._frames:
            if step % self._interval:
                return
            self._start = step
        if (frame := self._env.render()) is None:
            raise BadInput("This env's render() gives no image. Leave out --video.")
        self._frames.append(frame.copy())
        if len(self._frames) == self._length:
            self.finish()

    def finish(self) -> None:
        """Write the clip under way. No earlier clip is replaced."""
        frames, self._frames = self._frames, []
        if not frames:
            return
        name, copies = f"{self._stem}_{self._start}", itertools.count(2)
        path = Path(f"{name}.mp4")
        while path.exists():
            path = Path(f"{name}_{next(copies)}.mp4")
        path.parent.mkdir(parents=True, exist_ok=True)
        encode_video(path, frames, 1 / self._env.unwrapped.step_dt)
        self.written.append(path)
