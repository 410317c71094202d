"""The surface around a point, as a few coloured points that can be matched to a depth image.

This finds parts that are not objects of their own: a handle, a knob, the mouth of a cavity.
"""

from __future__ import annotations

import base64
from dataclasses import dataclass

import numpy as np

from rpent.geometry.camera import Frame
from rpent.geometry.clusters import Indices
from rpent.geometry.vectors import Array, vector

RADIUS_M = 0.12
_POINTS = 160
# The scale on which a point's weight falls with its distance from the middle.
_FOCUS_M = 0.07
# The score of an occluded point, which neither confirms a match nor rules it out.
_HIDDEN_SCORE = 0.3


@dataclass(frozen=True, eq=False)
class Patch:
    """A small coloured point cloud around a point, in metres."""

    offsets: Array
    """(N, 3) from the point."""
    colours: Array
    """(N, 3), from 0 to 255."""

    @classmethod
    def around(cls, frame: Frame, indices: Indices, xyz: Array) -> Patch | None:
        """A spread-out sample of those pixels that are near `xyz`. None if there are too few."""
        offsets = frame.points.reshape(-1, 3)[indices] - xyz
        near = np.flatnonzero(np.linalg.norm(offsets, axis=1) < RADIUS_M)
        if len(near) < 20:
            return None
        # Farthest-point sampling reaches edges and corners first, and those pin a match down.
        chosen, gaps = [near[0]], np.full(len(near), np.inf)
        bias = np.exp(-0.5 * np.linalg.norm(offsets[near], axis=1) / _FOCUS_M)
        for _ in range(min(_POINTS, len(near)) - 1):
            gaps = np.minimum(gaps, np.linalg.norm(offsets[near] - offsets[chosen[-1]], axis=1))
            chosen.append(near[np.argmax(gaps * bias)])
        return cls(offsets[chosen], vector(frame.rgb.reshape(-1, 3)[indices[chosen]]))

    def encode(self) -> str:
        """Base64 of six bytes a point: x, y and z in millimetres plus 128, then the colour."""
        rows = np.column_stack([np.rint(self.offsets * 1000) + 128, self.colours])
        return base64.b64encode(rows.astype(np.uint8).tobytes()).decode()

    @classmethod
    def decode(cls, text: str) -> Patch:
        rows = vector(np.frombuffer(base64.b64decode(text, validate=True), np.uint8).reshape(-1, 6))
        if not len(rows):
            raise ValueError("a patch needs points")
        return cls((rows[:, :3] - 128) / 1000, rows[:, 3:])

    def match(self, frame: Frame, guess: Array, span: float) -> tuple[Array, float]:
        """Where the point is, within `span` of `guess` in x and y, and a score from 0 to 1."""
        best, score = guess, 0.0
        for reach, spacing, slack in ((span, 0.006, 0.009), (0.006, 0.0015, 0.004)):
            steps = np.arange(-round(reach / spacing), round(reach / spacing) + 1) * spacing
            shifts = np.stack(np.meshgrid(steps, steps, [0.0]), axis=-1).reshape(-1, 3)
            scores = self._scores(frame, best + shifts, slack)
            # Along a featureless edge, the nearest of equally good places wins.
            index = np.argmax(scores - 0.2 * np.linalg.norm(best + shifts - guess, axis=1))
            best, score = best + shifts[index], float(scores[index])
        return best, score

    def _scores(self, frame: Frame, places: Array, slack: float) -> Array:
        assert frame.depth is not None
        pixels, depths = frame.project(places[:, None] + self.offsets)
        rounded = np.rint(pixels)
        clipped = np.clip(rounded, 0, np.array(frame.size) - 1)
        rows, cols = clipped.astype(int).transpose(2, 0, 1)
        miss = frame.depth[rows, cols] - depths
        tint = np.abs(frame.rgb[rows, cols] - self.colours).mean(axis=2)
        agree = np.exp(-((miss / slack) ** 2)) * (0.4 + 0.6 * np.exp(-((tint / 35) ** 2)))
        unseen = (miss < -4 * slack) | (clipped != rounded).any(axis=2)
        return vector(np.where(unseen, _HIDDEN_SCORE, agree).mean(axis=1))
