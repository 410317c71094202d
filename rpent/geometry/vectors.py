"""Small operations on vectors."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Floats = NDArray[np.floating]
"""Of any precision. Large arrays are single, for speed."""
Mask = NDArray[np.bool_]

UP: Array = np.array([0.0, 0.0, 1.0])


def vector(values: ArrayLike) -> Array:
    return np.array(values, dtype=np.float64)


def length(values: Array) -> float:
    return math.sqrt(values @ values)


def unit(values: Array) -> Array:
    return values / length(values)


def capped(values: Array, limit: float) -> Array:
    """The vector, shortened to `limit` if it is longer."""
    size = length(values)
    return values if size <= limit else values * (limit / size)


def distance_to_segment(points: Array, start: Array, end: Array) -> Array:
    """The distance (N,) from each of `points` (N, D) to the segment from `start` to `end`."""
    span = end - start
    offsets = points - start
    along = np.clip(offsets @ span / max(float(span @ span), 1e-12), 0.0, 1.0)
    offsets -= along[:, None] * span
    return vector(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))


def bounds(points: Array) -> tuple[Array, Array]:
    """The least and greatest coordinates of points (N, D), far sooner than `min(axis=0)` is."""
    columns = np.ascontiguousarray(points.T)
    return columns.min(axis=1), columns.max(axis=1)


def in_box(points: Floats, low: Array, high: Array) -> Mask:
    """Which points (N, D) lie strictly between two corners."""
    inside = np.ones(len(points), bool)
    for column, least, most in zip(points.T, low, high, strict=True):
        inside &= (column > least) & (column < most)
    return inside
