"""Points on surfaces, with what is known of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.clusters import Indices
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array

VOXEL_M = 0.004
"""A cloud has about one point in each cube of this side."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """N points in the world frame. Index it as an array for some of them."""

    xyz: Array
    normals: Array
    """(N, 3), towards the camera that saw each. At an edge it is 0."""
    rgb: NDArray[np.uint8]
    errors: Array
    """(N,): the standard deviation of each one's depth, in metres."""
    owners: Indices
    """(N,): the id of the thing that each was last found to be of, or 0."""

    @classmethod
    def empty(cls) -> Cloud:
        none = np.zeros((0, 3))
        return cls(none, none, none.astype(np.uint8), np.zeros(0), np.zeros(0, np.intp))

    @classmethod
    def joined(cls, clouds: Sequence[Cloud]) -> Cloud:
        return cls(*(np.concatenate([getattr(c, f.name) for c in clouds]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, which: Any) -> Cloud:
        # `take` copies rows several times faster than indexing does.
        rows = np.arange(len(self))[which]
        return Cloud(*(getattr(self, each.name).take(rows, axis=0) for each in fields(self)))

    def moved(self, motion: Pose) -> Cloud:
        return replace(
            self, xyz=motion.to_world(self.xyz), normals=self.normals @ motion.rotation.T
        )

    @cached_property
    def error(self) -> float:
        """The error of a typical point."""
        return float(np.median(self.errors)) if len(self) else 0.0


def one_per_cell(points: Array, cell: float) -> Indices:
    """The first of points (N, 2 or 3) in each cell of a grid."""
    cells = np.floor(points / cell).astype(np.int64) + 2**19
    keys = cells @ (2 ** (20 * np.arange(points.shape[1], dtype=np.int64)))
    return np.unique(keys, return_index=True)[1]
