"""Clusters the points of a cloud that touch each other."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from rpent.geometry.vectors import Array

Indices = NDArray[np.intp]


def clusters(points: Array, cell: float, min_points: int = 1) -> list[Indices]:
    """Split points (N, 3) into groups whose cells touch on a grid, also at a corner.

    Points closer than `cell` always share a group. Returns each group's indices.
    """
    if not len(points):
        return []
    cells = []
    for values in points.T:
        along = np.floor((values - values.min()) / cell).astype(np.intp)
        # Empty slabs are squeezed to one cell, which keeps the grid small and the groups apart.
        used = np.bincount(along) > 0
        cells.append((np.cumsum(used | np.roll(used, 1)) - 1)[along])
    grid = np.zeros([along.max() + 1 for along in cells], bool)
    grid[tuple(cells)] = True
    labels = np.asarray(ndimage.label(grid, np.ones((3, 3, 3)))[0])[tuple(cells)]
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return [group for group in groups if len(group) >= min_points]


def covered_area(points: Array, cell: float = 0.01) -> float:
    """The area in square metres of the grid cells under points (N, 2 or more)."""
    cells = np.floor(points[:, :2] / cell).astype(np.int64)
    return len(np.unique(cells[:, 0] * 2**32 + cells[:, 1])) * cell**2
