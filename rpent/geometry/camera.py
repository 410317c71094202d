"""A pinhole RGB-D frame.

Images are upright. The camera looks along its +z, with +x to the right and +y down. A pixel's
centre has whole coordinates, and depth is the distance along z, or 0 where it is unknown.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.vectors import Array, Mask


@dataclass(frozen=True, eq=False)
class Frame:
    """One camera's colour and depth image, with the calibration that maps it to the world."""

    rgb: NDArray[np.uint8]
    """(H, W, 3)"""
    depth: NDArray[np.float32] | None
    """(H, W) in metres; None for a camera with no depth."""
    intrinsics: Array
    """(3, 3)"""
    cam2world: Array
    """(4, 4)"""
    body: Array = field(default_factory=lambda: np.zeros((0, 15)))
    """(N, 15) boxes around the robot's own links: centre, half sizes and rotation matrix."""
    timestamp: float | None = None
    """When a real camera's frame arrived, in seconds since 1970."""

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.rgb.shape[0], self.rgb.shape[1]

    @property
    def origin(self) -> Array:
        return self.cam2world[:3, 3]

    @cached_property
    def valid(self) -> Mask:
        """(H, W): where the depth is known."""
        if self.depth is None:
            return np.zeros(self.size, bool)
        return np.isfinite(self.depth) & (self.depth > 0)

    @cached_property
    def points(self) -> Array:
        """(H, W, 3): each pixel's point in the world frame. It is meaningless outside `valid`."""
        rays = self.cam2world[:3, :3] @ np.linalg.inv(self.intrinsics)
        rows, cols = (np.arange(count, dtype=np.float64) for count in self.size)
        depth = np.where(self.valid, 0.0 if self.depth is None else self.depth, 0.0)
        points = np.empty((*self.size, 3))
        for axis, (per_col, per_row, constant) in enumerate(rays):
            slopes = (rows * per_row + constant)[:, None] + cols * per_col
            np.add(slopes * depth, self.origin[axis], out=points[..., axis])
        return points

    def project(self, points: Array) -> tuple[Array, Array]:
        """World points (..., 3) as pixels (..., 2) of [row, col], and their depths (...)."""
        local = (points - self.origin) @ self.cam2world[:3, :3]
        image = local @ self.intrinsics.T
        depth = local[..., 2]
        return image[..., [1, 0]] / np.where(depth == 0, 1e-12, depth)[..., None], depth

    def on_robot(self, points: Array) -> Mask:
        """Which of the world points (N, 3) lie on the robot itself."""
        inside = np.zeros(len(points), bool)
        xs, heights = np.ascontiguousarray(points[:, ::2].T)
        for box in self.body:
            centre, halves, rotation = box[:3], box[3:6], box[6:].reshape(3, 3)
            reach = np.abs(rotation) @ halves
            near = np.flatnonzero(np.abs(heights - centre[2]) < reach[2])
            near = near[np.abs(xs[near] - centre[0]) < reach[0]]
            fits = np.abs((points.take(near, axis=0) - centre) @ rotation) < halves
            inside[near] |= fits[:, 0] & fits[:, 1] & fits[:, 2]
        return inside


def pinhole(height: int, width: int, vertical_fov: float) -> Array:
    """The intrinsics (3, 3) of an ideal camera with square pixels."""
    focal = 0.5 * height / np.tan(0.5 * vertical_fov)
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
