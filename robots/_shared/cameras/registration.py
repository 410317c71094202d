"""Depth registration: redraws a depth image as another pinhole camera would see it."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array

# Footprints overlap by this many pixels on each side, or a slanted surface would show cracks.
_OVERLAP = 0.15


def register_depth(
    depth: NDArray[np.float32], lens: Array, pose: Pose, other_lens: Array, size: tuple[int, int]
) -> NDArray[np.float32]:
    """The other camera's depth image of `size` rows and columns, with 0 where it is unknown.

    The lenses are intrinsics (3, 3), and `pose` is the depth camera's in the other's frame.
    """
    rows, cols = np.nonzero(depth)
    to_other = other_lens @ pose.rotation @ np.linalg.inv(lens)
    seen = to_other @ np.stack([cols, rows, np.ones_like(rows)]) * depth[rows, cols]
    seen += (other_lens @ pose.position)[:, None]
    pixels, distances = seen[[1, 0]] / seen[2], seen[2].astype(np.float32)
    reach = other_lens[0, 0] / lens[0, 0] / 2 + _OVERLAP
    first = np.maximum(np.ceil(pixels - reach), 0).astype(np.intp)
    last = np.minimum(np.floor(pixels + reach), np.subtract(size, 1)[:, None]).astype(np.intp)
    (tall, wide), corner = last - first, first[0] * size[1] + first[1]
    nearest = np.full(math.prod(size), np.inf, np.float32)
    for down, right in itertools.product(range(math.ceil(2 * reach)), repeat=2):
        covers = (down <= tall) & (right <= wide)
        np.minimum.at(nearest, corner[covers] + down * size[1] + right, distances[covers])
    nearest[np.isinf(nearest)] = 0
    return nearest.reshape(size)
