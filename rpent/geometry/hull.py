"""Convex shapes, and their distance to point clouds."""

from __future__ import annotations

import itertools
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from rpent.geometry.vectors import Array, vector

_DIRECTIONS = vector([way for way in itertools.product((-3, -1, 0, 1, 3), repeat=3) if any(way)])
_THINNEST_M = 0.001


class Hull:
    """The convex hull of points (N, 3), simplified to its corners along about 100 directions."""

    def __init__(self, points: Array) -> None:
        middle = points.mean(axis=0)
        # Directions are spread over the shape's own proportions, so thin shapes keep their outline.
        spread, axes = np.linalg.eigh((points - middle).T @ (points - middle) / len(points))
        ways = _DIRECTIONS / np.sqrt(np.maximum(spread, _THINNEST_M**2)) @ axes.T
        ways = np.concatenate([ways, _DIRECTIONS[np.abs(_DIRECTIONS).max(axis=1) == 1]])
        self.vertices: Array = points[np.unique((ways @ points.T).argmax(axis=1))]
        self.low, self.high = self.vertices.min(axis=0), self.vertices.max(axis=0)
        self.centre: Array = (self.low + self.high) / 2
        self.radius = float(np.linalg.norm(self.vertices - self.centre, axis=1).max())

    @cached_property
    def planes(self) -> Array:
        """(F, 4): each face's outward normal and offset. A flat shape is given some thickness."""
        lump = self.vertices.mean(axis=0) + _THINNEST_M * np.concatenate([np.eye(3), -np.eye(3)])
        faces = ConvexHull(np.concatenate([self.vertices, lump])).equations
        return vector(faces[np.unique((faces * [30, 30, 30, 1000]).round(), True, axis=0)[1]])

    def distances(self, points: Array, within: float) -> Array:
        """From points (..., 3) to the farthest face: negative inside, and at most `within`."""
        offsets = np.abs(points - self.centre.astype(points.dtype))
        halves = (self.high - self.low) / 2 + within
        near = (offsets[..., 0] < halves[0]) & (offsets[..., 1] < halves[1])
        near &= offsets[..., 2] < halves[2]
        found = np.full(near.shape, within)
        planes = self.planes.astype(points.dtype)
        heights = planes[:, :3] @ points[near].T
        heights += planes[:, 3:]
        found[near] = np.minimum(heights.max(axis=0), within)
        return found

    def underside(self, xy: Array) -> Array:
        """The height of its lowest point over each of the places (N, 2), or inf beside it."""
        normal_z = self.planes[:, 2]
        heights = -(xy @ self.planes[:, :2].T + self.planes[:, 3]) / np.copysign(
            np.maximum(np.abs(normal_z), 1e-6), normal_z
        )
        below = np.signbit(normal_z)
        bottom, top = heights[:, below].max(axis=1), heights[:, ~below].min(axis=1)
        return vector(np.where(bottom <= top, bottom, np.inf))

    def surface(self, spacing: float) -> Array:
        """Points (N, 3) all over it, about this far apart."""
        spans = (
            np.arange(a, b + spacing, spacing) for a, b in zip(self.low, self.high, strict=True)
        )
        grid = np.stack(np.meshgrid(*spans), axis=-1).reshape(-1, 3)
        depth = self.distances(grid, spacing)
        return np.concatenate([grid[(depth < 0) & (depth > -spacing)], self.vertices])


def box_corners(low: ArrayLike, high: ArrayLike) -> Array:
    """(8, 3)"""
    return vector(list(itertools.product(*zip(vector(low), vector(high), strict=True))))
