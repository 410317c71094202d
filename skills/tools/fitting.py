"""A tool that fits a shape to part of an image."""

from typing import Any, Literal

import numpy as np

from rpent.arguments import Count, Number, PixelPair
from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry import fits
from rpent.geometry.vectors import Array
from rpent.tool import tool
from skills.perception.pixels import points_in
from skills.tools.measuring import source

_MIN_POINTS = 8


@tool()
def fit_shape(
    context: Context,
    shape: Literal["circle", "plane", "box"],
    row_range: PixelPair,
    col_range: PixelPair,
    z_min: Number | None = None,
    z_max: Number | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Fit a shape to the points in a region of an image. `world_xyz` is its centre.

    A level circle gives a rim's or a burner's `radius`, also from a part of it. A plane gives the
    `normal` of a drawer's front or a slope, facing the camera. An upright box gives a handle's
    `size` and the `heading` of its long side. `error_m` is the points' typical miss.

    Args:
        shape: What to fit.
        row_range: The region's first and last row.
        col_range: The region's first and last column.
        z_min: Leave out points below this height in metres.
        z_max: Leave out points above this height.
    """
    frame = context.frame(camera, step)
    points = points_in(frame, row_range, col_range, z_min, z_max)
    if len(points) < _MIN_POINTS:
        raise Refused(f"That region has {len(points)} points. Give one with {_MIN_POINTS} or more.")
    about = source(context, frame, camera, step) | {"shape": shape, "n_valid": len(points)}
    if shape == "plane":
        centre, normal = fits.fit_plane(points)
        normal *= np.sign(normal @ (frame.origin - centre))
        miss = (points - centre) @ normal
        return about | {"world_xyz": centre, "normal": normal, "error_m": _typical(miss)}
    low, high = points[:, 2].min(), points[:, 2].max()
    if shape == "circle":
        middle, radius = fits.fit_circle(points[:, :2])
        miss = np.linalg.norm(points[:, :2] - middle, axis=1) - radius
        xyz = [*middle, np.median(points[:, 2])]
        return about | {"world_xyz": xyz, "radius": radius, "error_m": _typical(miss)}
    middle, sides, heading = fits.fit_rectangle(points[:: 1 + len(points) // 20_000, :2])
    size = [*sides, high - low]
    return about | {"world_xyz": [*middle, (low + high) / 2], "size": size, "heading": heading}


def _typical(misses: Array) -> float:
    return float(np.median(np.abs(misses)))
