"""Nearest neighbours of points."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from rpent.geometry.vectors import Array


def nearest(
    tree: KDTree, points: Array, within: float = math.inf, count: int = 1
) -> tuple[Array, NDArray[np.intp]]:
    """For each of `points` (N, D), the distance to the tree's nearest point, and its index.

    The distance is infinite if it is more than `within`. A `count` above 1 adds an axis.
    """
    distances, indices = tree.query(points, count, distance_upper_bound=within)
    return np.asarray(distances), np.asarray(indices)
