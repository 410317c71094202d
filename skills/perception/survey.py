"""Splits a depth frame into the work surface, the robot, and the things that stand there."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.clusters import Indices, clusters, covered_area
from rpent.geometry.fits import HEADINGS, directions, fit_level
from rpent.geometry.vectors import Array, Mask, vector
from skills.perception.blob import Blob
from skills.perception.pixels import point_at, require_depth
from skills.perception.vessels import HANDLE_M, seated, vessels_in

_CELL_M = 0.006
_MIN_PIXELS = 25
# Points this close to a surface belong to it.
_SKIN_M = 0.004
# A shelf is a level area this large, of which a third shows around what stands on it.
_SHELF_AREA_M2 = 0.004
# Objects may extend this far beyond the box that the fingertips may enter.
_MARGIN_M = 0.05


class Survey:
    """One depth frame's work surface, obstacles and objects, within a box of the world."""

    def __init__(self, frame: Frame, low: Sequence[float], high: Sequence[float]) -> None:
        """`low` and `high` are the corners of the box in which to look."""
        require_depth(frame)
        self.frame = frame
        self._points = frame.points.reshape(-1, 3)
        self._inside: Mask = frame.valid.ravel().copy()
        for axis, values in enumerate(self._points.T):
            self._inside &= (values >= low[axis] - _MARGIN_M) & (values <= high[axis] + _MARGIN_M)
        self._floor = float(low[2])

    @cached_property
    def surface(self) -> Array:
        """(a, b, c) of the work surface z = ax + by + c: the lowest large level area."""
        sample = self._points[np.flatnonzero(self._inside)[::37]]
        if len(sample) < 10:
            return vector([0.0, 0.0, self._floor])
        counts, edges = np.histogram(sample[:, 2], np.arange(-0.06, 0.6, 0.005) + self._floor)
        lowest = edges[np.argmax(counts >= 0.3 * counts.max())] + 0.0025
        plane = vector([0.0, 0.0, lowest])
        for band in (0.008, 0.006, 0.003):
            near = sample[np.abs(_above(sample, plane)) < band]
            if len(near) >= 10:
                plane = fit_level(near)
        return plane

    @cached_property
    def raised(self) -> Indices:
        """The pixels of everything above the work surface, but for the robot."""
        indices = np.flatnonzero(self._inside & (_above(self._points, self.surface) > _SKIN_M))
        return indices[~self.frame.on_robot(self._points[indices])]

    @cached_property
    def obstacles(self) -> Array:
        """The points (N, 3) of `raised`."""
        return self._points[self.raised]

    @cached_property
    def blobs(self) -> list[Blob]:
        """Everything on the work surface, and everything on those things in turn."""
        found = []
        for group in clusters(self.obstacles, _CELL_M, _MIN_PIXELS):
            middle = self.obstacles[group, :2].mean(axis=0)
            blob = Blob(self.frame, self.raised[group], self.surface_height(middle))
            parts = [seated(part, self.obstacles) for part in (blob, *self._standing_on(blob))]
            vessels = [seated(vessel, self.obstacles) for vessel in vessels_in(blob)]
            found += parts + [new for new in vessels if not any(_same(new, old) for old in parts)]
        return found

    def surface_height(self, xy: Array) -> float:
        return float(self.surface[:2] @ xy + self.surface[2])

    def shows(self, pixel: Sequence[int]) -> bool:
        """Whether a pixel has depth, and is of something in the box other than the robot."""
        index = pixel[0] * self.frame.size[1] + pixel[1]
        return bool(self._inside[index] and not self.frame.on_robot(self._points[[index]])[0])

    def blob_at(self, pixel: Sequence[int]) -> Blob | None:
        """The smallest thing that holds this pixel, or None on the bare surface."""
        if self.frame.on_robot(point_at(self.frame, pixel)[None])[0]:
            raise Refused(
                f"Pixel {list(pixel)} is on the robot itself. Choose another, use another "
                "camera, or move the hand aside."
            )
        index = pixel[0] * self.frame.size[1] + pixel[1]
        holders = [blob for blob in self.blobs if index in blob.indices]
        return min(holders, key=lambda blob: len(blob.indices), default=None)

    def object_at(self, pixel: Sequence[int]) -> Blob:
        """The same, where a caller means an object."""
        blob = self.blob_at(pixel)
        if blob is None:
            raise Refused(
                f"Pixel {list(pixel)} is on the bare surface or outside the workspace, not on an "
                "object. Pixels are [row, col]; view_zoom helps to choose one."
            )
        return blob

    def _standing_on(self, base: Blob) -> Iterator[Blob]:
        if np.ptp(base.points[:, :2], axis=0).max() < 0.12:
            return
        heights = base.points[:, 2]
        for level, shelf in self._shelves(base):
            upper = np.flatnonzero(heights > level + _SKIN_M)
            for group in clusters(base.points[upper], _CELL_M, _MIN_PIXELS):
                around = _around(shelf, base.points[upper[group], :2])
                if covered_area(around) >= _SHELF_AREA_M2 / 3:
                    yield Blob(self.frame, base.indices[upper[group]], level)

    def _shelves(self, base: Blob) -> Iterator[tuple[float, Array]]:
        """The height and the points (N, 2) of each level area of a blob."""
        rows, cols = self.frame.size
        level = np.ones(len(base.indices), bool)
        for neighbour in (2, 2 * cols):
            step = self._points[np.minimum(base.indices + neighbour, rows * cols - 1)] - base.points
            level &= np.abs(step[:, 2]) < 0.1 * np.hypot(step[:, 0], step[:, 1])
        flat = base.points[level]
        while len(flat) > _MIN_PIXELS:
            counts = np.bincount(((flat[:, 2] - flat[:, 2].min()) / 0.002).astype(int))
            height = flat[:, 2].min() + 0.002 * (counts.argmax() + 0.5)
            near = np.abs(flat[:, 2] - height) < 0.003
            if covered_area(flat[near]) < _SHELF_AREA_M2:
                return
            yield float(np.median(flat[near, 2])), flat[near, :2]
            flat = flat[~near]


def survey(context: Context, frame: Frame) -> Survey:
    """The survey of a frame within the arms' workspace. The latest few are kept."""
    return _cached(frame, *context.info.workspace)


_cached = functools.lru_cache(maxsize=2)(Survey)


def _same(one: Blob, other: Blob) -> bool:
    """Whether two blobs differ by no more than a handle or a foot."""
    shared = np.isin(one.indices, other.indices, assume_unique=True).sum()
    alike = shared > 0.8 * max(len(one.indices), len(other.indices))
    alike = alike and abs(one.footprint[1][0] - other.footprint[1][0]) < HANDLE_M
    return bool(alike and abs(one.support - other.support) < 0.014)


def _above(points: Array, plane: Array) -> Array:
    return points @ vector([-plane[0], -plane[1], 1.0]) - float(plane[2])


def _around(points: Array, outline: Array) -> Array:
    """Those of points (N, 2) that lie outside an outline (M, 2), and within 3 cm of it."""
    axes = directions(HEADINGS[::6]).T
    bounds, along = outline @ axes, points @ axes
    beyond = np.maximum(along - bounds.max(axis=0), bounds.min(axis=0) - along).max(axis=1)
    return vector(points[(beyond > 0.003) & (beyond < 0.03)])
