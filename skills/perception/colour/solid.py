"""Fits an upright box or cylinder to an object's outlines in one or more images.

One outline fixes an object's size only if the height that it stands at is known, so the fit leans
towards the work surface. A second outline from elsewhere overrules that. Its camera's calibration
may be some degrees off, so it may also shift a little: its size and shape count above its place.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares

from rpent.geometry.camera import Frame
from rpent.geometry.fits import directions
from rpent.geometry.rays import meet_boxes, on_level, rays
from rpent.geometry.vectors import Array, Mask, length, vector

_COMPASS = directions(np.linspace(0, math.tau, 16, endpoint=False))
SQUARE = vector([[1, 1], [1, -1], [-1, -1], [-1, 1]])
CIRCLE = directions(np.linspace(0, math.tau, 24, endpoint=False))
# How firmly an object is taken to stand on the surface, and to be as tall as it is thick.
_ON_SURFACE, _AS_TALL = 0.2, 0.04
_CALIBRATED = 0.3
_SURFACE_WITHIN_M = 0.012
_NOISE_M, _LEAST_SIZE_M = 0.002, 0.002


class Outline:
    """How far an object's pixels extend in each direction of one image."""

    def __init__(self, frame: Frame, mask: Mask) -> None:
        self.frame, self.mask = frame, mask
        pixels = np.argwhere(mask & ~ndimage.binary_erosion(mask))
        self.middle: Array = np.argwhere(mask).mean(axis=0)
        along = pixels @ _COMPASS.T
        # Along the grid, the last pixel's centre is half a pixel inside the edge. Aslant, less.
        self._extents = along.max(axis=0) + np.where(np.abs(_COMPASS).max(axis=1) > 0.99, 0.4, 0.2)
        beyond = pixels[along.argmax(axis=0)] + 2 * _COMPASS
        outside = ((beyond < 0) | (beyond > np.array(frame.size) - 1)).any(axis=1)
        self._cut = outside | meet_boxes(frame.origin, rays(frame, beyond), frame.body)

    @property
    def cut_share(self) -> float:
        """The share of the directions in which the robot or the image's edge may hide more."""
        return float(self._cut.mean())

    def misses(self, corners: Array, shift: Array) -> Array:
        """By how many metres points (N, 3) reach beyond the outline, or fall short of it.

        They are first shifted across the image by `shift` (2,), in metres too.
        """
        pixels, depths = self.frame.project(corners)
        scale = abs(depths.mean()) / self.frame.intrinsics[0, 0]
        over = ((pixels @ _COMPASS.T).max(axis=0) - self._extents) * scale + _COMPASS @ shift
        return vector(np.where(self._cut & (over > 0), 0.05 * over, over))


@dataclass(frozen=True, eq=False)
class Solid:
    """An upright box or cylinder in the world frame, in metres and radians."""

    centre: Array
    """(2,): where its upright axis is."""
    sides: Array
    """(2,): the long and the short one. A cylinder has its diameter for both."""
    heading: float
    """Of the long side."""
    bottom: float
    top: float
    round: bool
    error: float
    """By how much it typically misses the outlines, in metres."""

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def position(self) -> Array:
        """(3,): the middle of its top."""
        return vector([*self.centre, self.top])

    @property
    def box(self) -> Array:
        """(15,), as in `Frame.body`."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        middle, halves = (self.bottom + self.top) / 2, (*self.sides / 2, self.height / 2)
        return vector([*self.centre, middle, *halves, cos, -sin, 0, sin, cos, 0, 0, 0, 1])

    def report(self) -> dict[str, Any]:
        return {
            "world_xyz": self.position,
            "z_top": self.top,
            "z_support": self.bottom,
            "shape": "cylinder" if self.round else "box",
            "size": [*self.sides, self.height],
            "heading": self.heading,
            "error_m": self.error,
        }


def fit_solid(outlines: Sequence[Outline], surface: float, near: Array | None = None) -> Solid:
    """The best fit. The search begins on the surface, and also around `near` (3,) if higher."""
    first = outlines[0]
    starts = [on_level(first.frame, first.middle, surface + 0.015)]
    starts += [near] if near is not None and near[2] > surface + 0.03 else []
    apparent = math.sqrt(first.mask.sum()) / first.frame.intrinsics[0, 0]
    guesses = []
    for start in starts:
        size = 0.8 * apparent * length(start - first.frame.origin)
        common = [*start[:2], max(surface, start[2] - size / 2), size, size]
        shapes: list[list[float]] = [[], [size, 0.0], [size, math.pi / 6], [size, math.pi / 3]]
        guesses += [vector([*common, *shape]) for shape in shapes]
    _, best = min((_fit(outlines, surface, guess) for guess in guesses), key=lambda fit: fit[0])
    return replace(best, bottom=surface) if best.bottom < surface + _SURFACE_WITHIN_M else best


def _fit(outlines: Sequence[Outline], surface: float, guess: Array) -> tuple[float, Solid]:
    """The nearest fit, after its cost.

    `guess` is x, y, bottom, height and a side; for a box also its other side and its heading.
    """
    count, round_ = len(guess), len(guess) == 5

    def misses(unknowns: Array) -> Array:
        values, shifts = unknowns[:count], unknowns[count:]
        corners, pairs = _corners(values), [np.zeros(2), *shifts.reshape(-1, 2)]
        seen = [
            outline.misses(corners, shift) for outline, shift in zip(outlines, pairs, strict=True)
        ]
        leanings = _ON_SURFACE * (values[2] - surface), _AS_TALL * (values[3] - values[4:6].min())
        return np.concatenate([*seen, leanings, _CALIBRATED * shifts])

    start = np.append(guess, np.zeros(2 * len(outlines) - 2))
    found = least_squares(misses, start, loss="soft_l1", f_scale=_NOISE_M, ftol=1e-3, max_nfev=30)
    values = found.x[:count]
    sides = np.maximum(np.abs(values[[4, 4] if round_ else [4, 5]]), _LEAST_SIZE_M)
    heading = 0.0 if round_ else math.remainder(values[6] + math.pi / 2 * sides.argmax(), math.pi)
    top = max(values[2] + abs(values[3]), surface + _LEAST_SIZE_M)
    error = float(np.sqrt(np.mean(found.fun[: len(outlines) * len(_COMPASS)] ** 2)))
    solid = Solid(values[:2], -np.sort(-sides), heading, float(values[2]), top, round_, error)
    return found.cost, solid


def _corners(values: Array) -> Array:
    if len(values) == 5:
        footprint = CIRCLE * values[4] / 2
    else:
        cos, sin = math.cos(values[6]), math.sin(values[6])
        footprint = SQUARE * values[4:6] / 2 @ [[cos, sin], [-sin, cos]]
    corners = np.empty((2, len(footprint), 3))
    corners[..., :2] = footprint + values[:2]
    corners[0, :, 2], corners[1, :, 2] = values[2], values[2] + abs(values[3])
    return corners.reshape(-1, 3)
