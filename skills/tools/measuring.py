"""Tools that turn pixels into places."""

from typing import Annotated, Any, Literal

import numpy as np

from rpent.arguments import Count, Number, Pixel, PixelPair, between
from rpent.context import Context
from rpent.errors import BadInput
from rpent.geometry.camera import Frame
from rpent.records.frames import jpeg
from rpent.tool import Reply, tool
from skills.perception.pictures import outlined
from skills.perception.pixels import point_at, points_in
from skills.perception.survey import survey

NO_TEXT_MODEL = (
    "A prompt needs SAM 3 at --sam3-endpoint, which this release cannot drive. "
    "Give point=[row, col], a pixel on the object."
)


@tool()
def view_camera_meta(
    context: Context, camera: str | None = None, step: Count = -1
) -> dict[str, Any]:
    """Give a camera's calibration. It looks along its +z, with +x right and +y down."""
    frame = context.frame(camera, step)
    depths = None if frame.depth is None or not frame.valid.any() else frame.depth[frame.valid]
    meta = {
        "intrinsic_K": frame.intrinsics,
        "extrinsic_cam2world": frame.cam2world,
        "height": frame.size[0],
        "width": frame.size[1],
        "has_depth": frame.depth is not None,
        "depth_near": None if depths is None else depths.min(),
        "depth_far": None if depths is None else depths.max(),
    }
    return source(context, frame, camera, step) | {"camera_meta": meta}


@tool()
def back_project(
    context: Context,
    row: Pixel | None = None,
    col: Pixel | None = None,
    row_range: PixelPair | None = None,
    col_range: PixelPair | None = None,
    z_min: Number | None = None,
    z_max: Number | None = None,
    camera: str | None = None,
    step: Count = -1,
    resolution: Literal["high", "low"] = "high",
) -> dict[str, Any]:
    """Give `world_xyz`, the point in metres that a pixel shows, or the middle of a region.

    It is a point on the visible surface, not an object's centre; segment gives that.

    Args:
        row: Pixels down from the top. Give row and col, or row_range and col_range.
        col: Pixels from the left.
        row_range: The region's first and last row.
        col_range: The region's first and last column.
        z_min: In a region, leave out points below this height in metres.
        z_max: In a region, leave out points above this height.
        resolution: RPent's. There is one image size, the one that you were shown.
    """
    frame = context.frame(camera, step)
    about = source(context, frame, camera, step) | {"resolution": resolution}
    if row is not None and col is not None and row_range is None and col_range is None:
        return about | {"pixel": [row, col], "world_xyz": point_at(frame, [row, col])}
    if row is None and col is None and row_range and col_range:
        return about | _region(frame, row_range, col_range, z_min, z_max)
    raise BadInput("back_project: give row and col, or else row_range and col_range.")


@tool()
def segment(
    context: Context,
    point: PixelPair | None = None,
    prompt: str | None = None,
    camera: str | None = None,
    step: Count = -1,
    min_score: Annotated[Number, between(0, 1)] = 0.2,
) -> Reply:
    """Measure the object at a pixel from depth, and show it outlined.

    `world_xyz` is the middle of its top. `size` is its long side, short side and height,
    `heading` the direction of the long side, and `box` is [left, top, right, bottom] in pixels.
    A hollow object has a `rim_radius`. Things that touch may come out as one.

    Args:
        point: A pixel [row, col] on the object.
        prompt: Or words that describe it. This needs a segmentation model.
        min_score: The least confidence to accept from a model.
    """
    if point is None:
        raise BadInput(NO_TEXT_MODEL if prompt else "segment: give point=[row, col].")
    frame = context.frame(camera, step)
    about = source(context, frame, camera, step)
    blob = survey(context, frame).blob_at(point)
    if blob is None:
        reason = "That pixel is on the bare surface, or outside the workspace."
        return Reply(about | {"found": False, "world_xyz": None, "world_error": reason})
    box = [*blob.pixels.min(axis=0)[::-1], *blob.pixels.max(axis=0)[::-1]]
    images = [jpeg(outlined(blob))] if context.caller.wants_images else []
    return Reply(about | {"found": True, "score": 1.0, "box": box} | blob.report(), images)


def source(context: Context, frame: Frame, camera: str | None, step: int) -> dict[str, Any]:
    """Which image a reading was taken from."""
    return {
        "camera": context.camera_name(camera),
        "step": context.episode.observations.index(step),
        "image_size": frame.size,
    }


def _region(
    frame: Frame, rows: list[int], cols: list[int], z_min: float | None, z_max: float | None
) -> dict[str, Any]:
    points = points_in(frame, rows, cols, z_min, z_max)
    median = np.median(points, axis=0)
    centre = [*(points[:, :2].min(axis=0) + points[:, :2].max(axis=0)) / 2, median[2]]
    return {
        "mode": "region",
        "z_band": [z_min, z_max],
        "world_xyz": median,
        "median_xyz": median,
        "center_xyz": centre,
        "n_valid": len(points),
    }
