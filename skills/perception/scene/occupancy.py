"""Fuses depth views into occupied, free and unseen space."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from rpent.geometry.clusters import clusters
from rpent.geometry.vectors import Array, Mask, in_box, vector
from skills.perception.scene.cloud import VOXEL_M, Cloud, one_per_cell
from skills.perception.scene.height_map import HeightMap
from skills.perception.scene.view import View
from skills.perception.survey import Survey

Box = Sequence[Sequence[float]]

TABLE_CELL_M = 0.02
_SKIN_M = 0.003
# Things may extend this far beyond the box that the fingertips may enter.
_MARGIN_M = 0.05
_SPECK_POINTS = 12
_KEPT_VIEWS = 10
# A thing of which this share is seen through has moved, and its hidden side with it.
_GONE = 0.3
_FILL_STEP_M, _SLIVER_M = 0.008, 0.012


class Occupancy:
    """Occupied space is `cloud`. Space that a kept view sees through is free. The rest is unseen.

    The work surface is a plane, and its points are not in the cloud.
    """

    def __init__(self) -> None:
        self.cloud = Cloud.empty()
        self.views: list[View] = []
        self.plane: Array = np.zeros(3)
        """(a, b, c) of the work surface z = ax + by + c."""
        self.table: Array = np.zeros((0, 3))
        """A point in each cell of the work surface that has been seen."""

    def add(self, view: View, box: Box, carried: Callable[[Array], Mask] | None = None) -> None:
        """`carried` tells which points are of what the robot holds."""
        if not len(self.table):
            self.plane = Survey(view.frame, *box).surface
        old = self._outlasting(view)
        new = self._shown(view, box)
        if carried is not None:
            new = new[~carried(new.xyz)]
        if len(finer := old.xyz[old.errors < new.error / 2]):
            near = KDTree(finer).query(new.xyz, distance_upper_bound=VOXEL_M + 3 * new.error)[0]
            new = new[np.isinf(near)]
        both = Cloud.joined([new, old])
        self.cloud = both[one_per_cell(both.xyz, VOXEL_M)]
        # The first view is kept for good: it shows the scene before the robot hid parts of it.
        self.views = [*self.views[:1], *self.views[1:][2 - _KEPT_VIEWS :], view]

    def table_z(self, points: Array) -> Array:
        """The height of the work surface under points (..., 2 or 3)."""
        return vector(points[..., :2] @ self.plane[:2] + self.plane[2])

    def free(self, points: Array) -> Mask:
        free = np.zeros(len(points), bool)
        for view in self.views:
            free[~free] = view.compare(points[~free])[0]
        return free

    def covered(self, points: Array) -> Mask:
        """Which points some camera has looked towards."""
        return np.asarray(np.any([view.covers(points) for view in self.views], axis=0))

    def hidden_sides(self, points: Array, floor: float) -> Array:
        """Points (M, 3) of the unseen space straight under the outline of points (N, 3).

        A camera sees a thing's top and front. Its other sides are taken to be there.
        """
        above = HeightMap(points, 0.006, border=0.018)
        lowest = np.maximum(
            ndimage.minimum_filter(ndimage.grey_closing(above.heights, (3, 3)), 3), floor
        )
        tops = points[points[:, 2] >= above.heights[above.cells(points)]]
        counts = ((tops[:, 2] - lowest[above.cells(tops)]) / _FILL_STEP_M - 0.5).astype(int).clip(0)
        filled = np.repeat(tops, counts, axis=0)
        places = np.arange(len(filled)) - np.repeat(np.cumsum(counts) - counts, counts)
        filled[:, 2] -= _FILL_STEP_M * (places + 1)
        filled = filled[~self.free(filled)]
        # The thin shadow of a handle has free space on both sides.
        for step in _SLIVER_M * np.eye(3)[:2]:
            thin = self.free(filled + step)
            thin[thin] = self.free(filled[thin] - step)
            filled = filled[~thin]
        return filled

    def _outlasting(self, view: View) -> Cloud:
        """The points that a new view neither contradicts nor shows at least as well."""
        cloud = self.cloud
        through, shown = view.compare(cloud.xyz, cloud.errors)
        size = int(cloud.owners.max(initial=0)) + 1
        gone, tested = (
            np.bincount(cloud.owners[m], minlength=size) for m in (through, through | shown)
        )
        moved = (gone > _GONE * tested) & (gone > _SPECK_POINTS) & (np.arange(size) > 0)
        errors = view.errors(np.linalg.norm(cloud.xyz - view.frame.origin, axis=1))
        # The robot's boxes are loose, so what lies in them is not shown again.
        shown[shown] = ~view.frame.on_robot(cloud.xyz[shown])
        return cloud[~(through | moved[cloud.owners] | (shown & (errors < 0.5 * cloud.errors)))]

    def _shown(self, view: View, box: Box) -> Cloud:
        heights, errors = view.heights(self.plane)
        valid, skin = view.depth > 0, _SKIN_M + 3 * errors
        low, high = vector(box[0]) - _MARGIN_M, vector(box[1]) + _MARGIN_M

        rows, cols = np.nonzero((valid & (np.abs(heights) < skin))[::4, ::4])
        level = view.points(4 * rows, 4 * cols)
        table = np.concatenate([self.table, level[in_box(level, low, high)]])
        self.table = table[one_per_cell(table[:, :2], TABLE_CELL_M)]

        rows, cols = np.nonzero(valid & (heights > skin))
        # Near the camera, several pixels fall in each voxel.
        dense = view.depth[rows, cols] < view.frame.intrinsics[0, 0] * VOXEL_M / 3.5
        chosen = ~dense | ((rows | cols) & 1 == 0)
        rows, cols = rows[chosen], cols[chosen]
        xyz = view.points(rows, cols)
        kept = np.flatnonzero(in_box(xyz, low, high))
        kept = kept[one_per_cell(xyz[kept], VOXEL_M)]
        body = view.frame.body.copy()
        body[:, 3:6] += (
            3 * view.errors(np.linalg.norm(body[:, :3] - view.frame.origin, axis=1))[:, None]
        )
        kept = kept[~replace(view.frame, body=body).on_robot(xyz[kept])]
        if groups := clusters(xyz[kept], 2 * VOXEL_M, _SPECK_POINTS):
            kept = kept[np.concatenate(groups)]
            return view.cloud(rows[kept], cols[kept])
        return Cloud.empty()
