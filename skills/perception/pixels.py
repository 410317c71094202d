"""Checks the pixels that a caller gives."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rpent.errors import BadInput, Refused
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array, vector


def check_pixel(frame: Frame, pixel: Sequence[int]) -> None:
    rows, cols = frame.size
    if not (0 <= pixel[0] < rows and 0 <= pixel[1] < cols):
        raise BadInput(
            f"Pixel {list(pixel)} is outside the image. Give [row, col] with row 0 to {rows - 1} "
            f"and col 0 to {cols - 1}, in the image as it was shown."
        )


def require_depth(frame: Frame) -> None:
    if frame.depth is None:
        raise Refused("This camera has no depth. Use another; view_camera_meta tells which.")


def point_at(frame: Frame, pixel: Sequence[int], window_radius: int = 0) -> Array:
    """The world point (3,) that a pixel shows, at the median depth of a window around it."""
    check_pixel(frame, pixel)
    require_depth(frame)
    assert frame.depth is not None
    window = tuple(slice(max(0, at - window_radius), at + window_radius + 1) for at in pixel)
    if not len(depths := frame.depth[window][frame.valid[window]]):
        raise Refused(f"Pixel {list(pixel)} has no depth. Choose one nearby, or another camera.")
    if not window_radius:
        return vector(frame.points[pixel[0], pixel[1]])
    ray = np.linalg.solve(frame.intrinsics, vector([pixel[1], pixel[0], 1]))
    return vector(frame.cam2world[:3, :3] @ ray * float(np.median(depths)) + frame.origin)


def points_in(
    frame: Frame, rows: list[int], cols: list[int], z_min: float | None, z_max: float | None
) -> Array:
    """The world points (N, 3) of a region, between two heights."""
    require_depth(frame)
    window = []
    for name, (first, last), size in (
        ("row", sorted(rows), frame.size[0]),
        ("col", sorted(cols), frame.size[1]),
    ):
        if first < 0 or first >= size or last > size:
            raise BadInput(f"{name}_range {[first, last]} is outside the image: 0 to {size - 1}.")
        window.append(slice(first, last + 1))
    seen = frame.points[*window][frame.valid[*window]]
    low, high = -np.inf if z_min is None else z_min, np.inf if z_max is None else z_max
    points = seen[(seen[:, 2] >= low) & (seen[:, 2] <= high)]
    if not len(points):
        heights = f"z {seen[:, 2].min():.3f} to {seen[:, 2].max():.3f}" if len(seen) else "no depth"
        raise Refused(f"No point of that region lies between z_min and z_max. It has {heights}.")
    return vector(points)
