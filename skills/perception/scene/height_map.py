"""Points as seen from above."""

from __future__ import annotations

import numpy as np

from rpent.geometry.clusters import Indices
from rpent.geometry.vectors import Array, Mask, bounds, vector


class HeightMap:
    """The highest of points (N, 3) over each square cell. Where there is none, it is -inf."""

    def __init__(self, points: Array, cell: float, border: float = 0.0) -> None:
        self.cell = cell
        low, high = bounds(points[:, :2])
        self.corner: Array = low - border - cell
        shape = np.ceil((high + border - self.corner) / cell).astype(int) + 2
        self.heights: Array = np.full(shape, -np.inf)
        np.maximum.at(self.heights, self.cells(points), points[:, 2])

    def cells(self, points: Array) -> tuple[Indices, Indices]:
        """For points (..., 2 or 3). One beyond the map gets a cell of its empty border."""
        cells = np.floor((points[..., :2] - self.corner) / self.cell).astype(np.intp)
        cells = np.clip(cells, 0, np.subtract(self.heights.shape, 1))
        return cells[..., 0], cells[..., 1]

    def places(self, chosen: Mask) -> Array:
        """(N, 2): the middles of some cells."""
        return vector(self.corner + (np.argwhere(chosen) + 0.5) * self.cell)
