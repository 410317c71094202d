"""Shapes fitted to points."""

from __future__ import annotations

import numpy as np

from rpent.geometry.vectors import Array, vector

HEADINGS: Array = np.radians(np.arange(-90.0, 90.0, 3.0))
"""The directions along which outlines are measured."""


def directions(headings: Array) -> Array:
    """Unit vectors (N, 2) for angles (N,)."""
    return np.column_stack([np.cos(headings), np.sin(headings)])


def fit_circle(points: Array) -> tuple[Array, float]:
    """The centre (2,) and radius of the least-squares circle through points (N, 2)."""
    mean = points.mean(axis=0)
    offsets = points - mean
    design = np.column_stack([2 * offsets, np.ones(len(points))])
    solution = np.linalg.lstsq(design, (offsets**2).sum(axis=1), rcond=None)[0]
    centre = vector(solution[:2])
    return mean + centre, float(np.sqrt(max(solution[2] + centre @ centre, 0.0)))


def fit_level(points: Array) -> Array:
    """(a, b, c) of the least-squares plane z = ax + by + c through points (N, 3)."""
    design = np.column_stack([points[:, :2], np.ones(len(points))])
    return vector(np.linalg.lstsq(design, points[:, 2], rcond=None)[0])


def fit_plane(points: Array) -> tuple[Array, Array]:
    """A point (3,) on the plane of any slope nearest to points (N, 3), and its unit normal."""
    centre = points.mean(axis=0)
    offsets = points - centre
    return centre, vector(np.linalg.eigh(offsets.T @ offsets)[1][:, 0])


def fit_rectangle(points: Array) -> tuple[Array, Array, float]:
    """The smallest rectangle around points (N, 2).

    Returns its centre (2,), its sides (long, short), and the heading of its long side.
    """
    axes = directions(HEADINGS)
    along = axes @ points.T
    low, high = along.min(axis=1), along.max(axis=1)
    widths, quarter = high - low, len(HEADINGS) // 2
    first = int(np.argmin(widths[:quarter] * widths[quarter:]))
    pair = sorted((first, first + quarter), key=lambda index: -widths[index])
    return (low + high)[pair] / 2 @ axes[pair], widths[pair], float(HEADINGS[pair[0]])
