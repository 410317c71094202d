"""Tools that turn many pixels into places at once."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from rpent.arguments import Count, Number, PixelPair, Xy, as_json, between
from rpent.episode.context import Context
from rpent.errors import BadInput
from rpent.geometry.camera import Frame
from rpent.geometry.clusters import Indices, clusters
from rpent.tool import tool
from skills.perception.pixels import point_at
from skills.tools.measuring import source

Pixels = Annotated[list[PixelPair], Field(min_length=1, max_length=50), BeforeValidator(as_json)]
Height = Annotated[Number, between(-1, 4)]
Resolution = Literal["high", "low"]

_CELL_M = 0.03
_MAX_CLUSTERS = 20


@tool()
def back_project_batch(
    context: Context,
    pixels: Pixels,
    camera: str | None = None,
    step: Count = -1,
    resolution: Resolution = "low",
) -> dict[str, Any]:
    """Give the point in metres that each pixel shows, and their median as `summary.median_xyz`.

    Args:
        pixels: Up to 50 pixels, each [row, col].
        resolution: RPent's. There is one image size, the one that you were shown.
    """
    frame = context.frame(camera, step)
    results = [_projected(frame, pixel) for pixel in pixels]
    points = [each["world_xyz"] for each in results if each["valid"]]
    summary = {
        "valid_count": len(points),
        "total_count": len(pixels),
        "median_xyz": np.median(points, axis=0) if points else None,
    }
    return source(context, frame, camera, step) | {"results": results, "summary": summary}


@tool()
def query_world_map(
    context: Context,
    z_min: Height = 0.85,
    z_max: Height = 0.95,
    x_range: Xy | None = None,
    y_range: Xy | None = None,
    camera: str | None = None,
    step: Count = -1,
    resolution: Resolution = "low",
    min_cluster_size: Annotated[Count, between(1, 100_000)] = 10,
) -> dict[str, Any]:
    """List what a camera sees between two heights, as groups of touching points, largest first.

    The robot is left out. A band that begins just above a counter gives the things on it, and
    navview from -0.02 to 0.02 gives the free floor.

    Args:
        z_min: The lowest height, in metres.
        z_max: The greatest height.
        x_range: Keep only [least, greatest] world x, in metres.
        y_range: The same for y.
        resolution: RPent's. There is one image size, the one that you were shown.
        min_cluster_size: The fewest pixels that make a group.
    """
    if z_min > z_max:
        raise BadInput(f"query_world_map: z_min={z_min:g} is above z_max={z_max:g}. Give both.")
    frame = context.frame(camera, step)
    points, wanted = frame.points.reshape(-1, 3), frame.valid.ravel().copy()
    for values, limits in zip(points.T, (x_range, y_range, [z_min, z_max]), strict=True):
        if limits is not None:
            wanted &= (values >= min(limits)) & (values <= max(limits))
    found = np.flatnonzero(wanted)
    found = found[~frame.on_robot(points[found])]
    groups = sorted(clusters(points[found], _CELL_M, min_cluster_size), key=len, reverse=True)
    return source(context, frame, camera, step) | {
        "clusters": [_described(frame, found[group]) for group in groups[:_MAX_CLUSTERS]],
        "summary": {"total_clusters": len(groups), "total_pixels_matched": len(found)},
    }


def _projected(frame: Frame, pixel: list[int]) -> dict[str, Any]:
    try:
        return {"pixel": pixel, "world_xyz": point_at(frame, pixel), "valid": True, "error": None}
    except BadInput as error:
        return {"pixel": pixel, "world_xyz": None, "valid": False, "error": str(error)}


def _described(frame: Frame, pixels: Indices) -> dict[str, Any]:
    points = frame.points.reshape(-1, 3)[pixels]
    centre = np.median(points, axis=0)
    nearest = pixels[np.linalg.norm(points - centre, axis=1).argmin()]
    return {
        "center_xyz": centre,
        "pixel_count": len(pixels),
        "bbox_xyz": {"min": points.min(axis=0), "max": points.max(axis=0)},
        "sample_pixels": [divmod(int(nearest), frame.size[1])],
    }
