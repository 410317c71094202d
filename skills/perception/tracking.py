"""Follows a round object across the table by depth, while a hand hides part of it."""

from __future__ import annotations

import numpy as np
from scipy.optimize import least_squares

from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array, vector
from skills.perception.blob import Blob

# Between two looks an object moves less than this.
_STRIDE_M = 0.025
_TOP_SLICE_M, _ON_TOP_M = 0.005, 0.003
# The object is seen if a camera shows its edge in this many of these directions from its middle.
_SECTORS, _SECTORS_SEEN = 24, 7
_EDGE_M = 0.008
# Seen from above, a round top reaches this share of its radius in nearly every direction.
_ROUND = 0.85


class RoundObject:
    """Its top is a ring, like a bowl's, or a disc."""

    def __init__(self, blob: Blob) -> None:
        self.centre, self._top = blob.centre, blob.top
        offsets = self._at_top(blob.points) - self.centre
        distances = np.linalg.norm(offsets, axis=1)
        self._inner, self.radius = np.quantile(distances, [0.02, 0.98]).tolist()
        edge = offsets[distances > _ROUND * self.radius]
        self.round = blob.rim.round if blob.rim else _sectors(edge) > _ROUND * _SECTORS

    def follow(self, frame: Frame) -> bool:
        """Move `centre` to where this frame shows the object. Gives whether it does."""
        points = frame.points[frame.valid]
        points = points[np.abs(points[:, 2] - self._top) < _TOP_SLICE_M]
        points = points[np.abs(self._misses(self.centre, points[:, :2])) < _STRIDE_M]
        top = points[~frame.on_robot(points), :2]
        if len(top) < _SECTORS:
            return False
        fit = least_squares(self._misses, self.centre, args=[top], loss="cauchy", f_scale=_ON_TOP_M)
        offsets = top - fit.x
        beyond = np.linalg.norm(offsets, axis=1) - self.radius
        if _sectors(offsets[(beyond > -_EDGE_M) & (beyond < _ON_TOP_M)]) < _SECTORS_SEEN:
            return False
        self.centre = vector(fit.x)
        return True

    def _at_top(self, points: Array) -> Array:
        return points[np.abs(points[:, 2] - self._top) < _TOP_SLICE_M, :2]

    def _misses(self, centre: Array, points: Array) -> Array:
        """How far each of points (N, 2) is from a top with this centre."""
        distances = np.linalg.norm(points - centre, axis=1)
        return vector(distances - np.clip(distances, self._inner, self.radius))


def _sectors(offsets: Array) -> int:
    turns = np.arctan2(offsets[:, 1], offsets[:, 0]) / (2 * np.pi)
    return len(np.unique(np.floor(turns * _SECTORS) % _SECTORS))
