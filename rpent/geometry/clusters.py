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
    cells = np.floor((points - points.min(axis=0)) / cell).astype(np.intp)
    for axis in range(3):
        # Empty slabs are squeezed to one cell, which keeps the grid small and the groups apart.
        used = np.bincount(cells[:, axis]) > 0
        kept = used | np.roll(used, 1)
        cells[:, axis] = (np.cumsum(kept) - 1)[cells[:, axis]]
    grid = np.zeros(cells.max(axis=0) + 1, bool)
    grid[tuple(cells.T)] = True
    labels = np.asarray(ndimage.label(grid, np.ones((3, 3, 3)))[0])[tuple(cells.T)]
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return [group for group in groups if len(group) >= min_points]


def covered_area(points: Array, cell: float = 0.01) -> float:
    """The area in square metres of the grid cells under points (N, 2 or more)."""
    cells = np.floor(points[:, :2] / cell).astype(np.int64)
    return len(np.unique(cells[:, 0] * 2**32 + cells[:, 1])) * cell**2
