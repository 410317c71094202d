"""Finds the opening of a bowl, mug, plate or basket among an object's points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rpent.geometry.fits import fit_circle, fit_level, fit_rectangle
from rpent.geometry.vectors import Array, vector

_SECTORS = 36
_ON_RIM_M = 0.0035
# Anything smaller, like a can with a sunken lid, fits between the fingers whole.
_MIN_RADIUS_M, _MAX_RADIUS_M = 0.037, 0.16
_MIN_HOLLOW_M = 0.006
_MAX_SLOPE = 0.7


@dataclass(frozen=True, eq=False)
class Rim:
    """The edge of a container's opening in the world frame, in metres."""

    centre: Array
    """(2,)"""
    radius: float
    """Half the shorter side, if it is not round."""
    round: bool
    plane: Array
    """(a, b, c) of z = ax + by + c. A bowl that leans has a sloping rim."""

    def height_at(self, xy: Array) -> float:
        return float(self.plane[:2] @ xy + self.plane[2])


def round_rim(points: Array) -> Rim | None:
    """A circular rim, which may lean, be partly hidden, or have a handle beside it."""
    points = points[:: 1 + len(points) // 4000]
    centre = (points[:, :2].min(axis=0) + points[:, :2].max(axis=0)) / 2
    for _ in range(2):
        rim = _circle_through(_crest(points, centre))
        if rim is None:
            return None
        centre = rim.centre
    assert rim is not None
    distance = np.linalg.norm(points[:, :2] - rim.centre, axis=1)
    inner = points[distance < 0.55 * rim.radius, 2]
    hollow = len(inner) < 5 or np.quantile(inner, 0.7) < rim.height_at(centre) - _MIN_HOLLOW_M
    # The rim of a bowl that stands on a cabinet is not the cabinet's.
    return rim if hollow and np.mean(distance < rim.radius + 0.02) > 0.6 else None


def square_rim(crown: Array, top: float, footprint: Array) -> Rim | None:
    """A four-sided rim, from the points (N, 2) of an object's top and the sides of its outline."""
    centre, sides, _ = fit_rectangle(crown)
    if sides[1] < 2 * _MIN_RADIUS_M or sides[0] < 0.7 * footprint[0]:
        return None
    if np.mean(np.linalg.norm(crown - centre, axis=1) < 0.25 * sides[1]) > 0.02:
        return None
    return Rim(centre, float(sides[1] / 2), False, vector([0.0, 0.0, top]))


def _crest(points: Array, centre: Array) -> Array:
    """The highest point in each sector around `centre`."""
    offsets = points[:, :2] - centre
    sector = (np.arctan2(offsets[:, 1], offsets[:, 0]) * _SECTORS / (2 * np.pi) // 1).astype(int)
    order = np.lexsort((-points[:, 2], sector))
    return vector(points[order[np.unique(sector[order], return_index=True)[1]]])


def _circle_through(crest: Array) -> Rim | None:
    count = len(crest)
    if count < 10:
        return None
    best = np.zeros(count, bool)
    for gap in (count // 3, count // 6):
        for first in range(0, count, 3):
            near = _misses(crest, crest[(first + gap * np.arange(3)) % count]) < _ON_RIM_M
            best = near if near.sum() > best.sum() else best
        if best.mean() > 0.85:
            break
    if best.sum() < max(10, 0.5 * count):
        return None
    best = _misses(crest, crest[best]) < _ON_RIM_M
    if best.sum() < 10:
        return None
    (centre, radius), plane = fit_circle(crest[best, :2]), fit_level(crest[best])
    plausible = _MIN_RADIUS_M < radius < _MAX_RADIUS_M and np.hypot(*plane[:2]) < _MAX_SLOPE
    return Rim(centre, radius, True, plane) if plausible else None


def _misses(crest: Array, sample: Array) -> Array:
    """How far each point is from the circle through a sample of them."""
    (centre, radius), plane = fit_circle(sample[:, :2]), fit_level(sample)
    sideways = np.linalg.norm(crest[:, :2] - centre, axis=1) - radius
    return vector(np.hypot(sideways, crest[:, :2] @ plane[:2] + plane[2] - crest[:, 2]))
