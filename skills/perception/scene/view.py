"""One depth frame as evidence: the points that it shows, and the space that it sees through."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.camera import Frame
from rpent.geometry.clusters import Indices
from rpent.geometry.vectors import Array, Floats, Mask, vector
from skills.perception.denoising import denoised
from skills.perception.scene.cloud import Cloud

# A noiseless camera's points still differ by this much, through calibration and pixel size.
_SLACK_M = 0.004
_NORMAL_SPAN_M = 0.003


def side_seen_from(viewer: Array, quarters: int = 0) -> Array:
    """(2,): the world's axis that points most nearly at a camera which looks along `viewer`,
    turned anticlockwise by some quarters."""
    heading = (round(math.atan2(-viewer[1], -viewer[0]) / (math.pi / 2)) + quarters) * math.pi / 2
    return vector([math.cos(heading), math.sin(heading)])


class View:
    """A denoised frame."""

    def __init__(self, frame: Frame) -> None:
        self.source = frame
        self.moment = 0
        """When it was taken, as `Observations.moment` counts."""
        self.frame, self.error_at_1m = denoised(frame)
        assert self.frame.depth is not None
        self.depth: NDArray[np.float32] = np.where(self.frame.valid, self.frame.depth, 0)
        self._rays = frame.cam2world[:3, :3] @ np.linalg.inv(frame.intrinsics)

    def errors(self, depths: Floats) -> Array:
        return np.asarray(self.error_at_1m * depths**2)

    def heights(self, plane: Array) -> tuple[Array, Array]:
        """(H, W) twice: each pixel's height over the plane z = ax + by + c, and its error."""
        up = vector([-plane[0], -plane[1], 1])
        per_col, per_row, constant = (up @ self._rays).astype(np.float32)
        rows, cols = (np.arange(count, dtype=np.float32) for count in self.frame.size)
        slopes = rows[:, None] * per_row + (cols * per_col + constant)
        heights = self.depth * slopes + np.float32(up @ self.frame.origin - plane[2])
        return heights, np.abs(slopes) * self.errors(self.depth)

    def points(self, rows: Indices, cols: Indices) -> Array:
        pixels = np.stack([cols, rows, np.ones(len(rows))])
        points = self._rays @ pixels * self.depth[rows, cols] + self.frame.origin[:, None]
        return np.ascontiguousarray(points.T)

    def cloud(self, rows: Indices, cols: Indices) -> Cloud:
        xyz, depths = self.points(rows, cols), vector(self.depth[rows, cols])
        errors = self.errors(depths)
        pixel_m = depths / self.frame.intrinsics[0, 0]
        span = np.ceil((_NORMAL_SPAN_M + 5 * errors) / pixel_m).astype(np.intp)
        smooth, tangents = np.ones(len(rows), bool), []
        for down, right in ((span, 0), (0, span)):
            before, after = (
                self.points(*self._clipped(rows + sign * down, cols + sign * right))
                for sign in (-1, 1)
            )
            tangents.append(after - before)
            bend = np.linalg.norm(before + after - 2 * xyz, axis=1)
            smooth &= bend < 0.3 * np.linalg.norm(after - before, axis=1) + 4 * errors
        normals = np.cross(tangents[0], tangents[1])
        normals *= (smooth / np.maximum(np.linalg.norm(normals, axis=1), 1e-12))[:, None]
        return Cloud(xyz, normals, self.frame.rgb[rows, cols], errors, np.zeros(len(rows), np.intp))

    def covers(self, points: Array) -> Mask:
        """Which points (N, 3) lie within the image, hidden or not."""
        return self._located(points)[0]

    def compare(self, points: Array, errors: Array | float = 0.0) -> tuple[Mask, Mask]:
        """Which points (N, 3) it sees through, and which it shows. The rest are hidden from it."""
        inside, pixels, depths = self._located(points)
        slack = _SLACK_M + 3 * np.hypot(self.errors(depths), errors)
        through = inside & (self._nearest[pixels] > depths + slack)
        return through, inside & ~through & (self.depth[pixels] > depths - slack)

    @cached_property
    def _nearest(self) -> NDArray[np.float32]:
        """A point at an outline is not seen through just because it falls one pixel outside."""
        # The same as `ndimage.minimum_filter(depth, 3)`, which is slower.
        padded = np.pad(self.depth, 1, "edge")
        rows = np.minimum(np.minimum(padded[:-2], padded[1:-1]), padded[2:])
        return np.asarray(np.minimum(np.minimum(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:]))

    def _located(self, points: Array) -> tuple[Mask, tuple[Indices, Indices], Array]:
        pixels, depths = self.frame.project(points)
        rows, cols = np.rint(np.clip(pixels, -1, 1e4)).astype(np.intp).T
        clipped = self._clipped(rows, cols)
        return (depths > 0) & (clipped[0] == rows) & (clipped[1] == cols), clipped, depths

    def _clipped(self, rows: Indices, cols: Indices) -> tuple[Indices, Indices]:
        return np.clip(rows, 0, self.frame.size[0] - 1), np.clip(cols, 0, self.frame.size[1] - 1)
