"""Tools that turn pixels into places."""

from typing import Annotated, Any, Literal

import numpy as np

from rpent.arguments import Count, Number, Pixel, PixelPair, between
from rpent.episode.context import Context
from rpent.errors import BadInput
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Mask
from rpent.records.frames import jpeg
from rpent.tool import Reply, tool
from skills.models.vision import SAM
from skills.perception.blob import Blob
from skills.perception.masks import blob_in, meant
from skills.perception.phrases import MIN_SCORE, Locator, ask_sam, find_named, locator_for
from skills.perception.pictures import outlined
from skills.perception.pixels import check_pixel, point_at, points_in
from skills.perception.survey import survey

_Outline = tuple[dict[str, Any], Mask | None]
"""What `segment` reports, and the object's pixels if it was found."""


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
    window_radius: Annotated[Count, between(0, 20)] = 0,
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
        window_radius: Take the median depth within this many pixels.
    """
    frame = context.frame(camera, step)
    about = source(context, frame, camera, step) | {"resolution": resolution}
    if row is not None and col is not None and row_range is None and col_range is None:
        return about | {
            "pixel": [row, col],
            "world_xyz": point_at(frame, [row, col], window_radius),
        }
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
    min_score: Annotated[Number, between(0, 1)] = MIN_SCORE,
) -> Reply:
    """Measure the object at a pixel, and show it outlined.

    `world_xyz` is the middle of its top. `size` is its long side, short side and height,
    `heading` the direction of the long side, and `box` is [left, top, right, bottom] in pixels.
    A hollow object has a `rim_radius`. SAM outlines it if the server has SAM. Otherwise depth
    does, and things that touch may come out as one.

    Args:
        point: A pixel [row, col] on the object.
        prompt: Or a short noun phrase for it. This needs SAM 3, Molmo or SigLIP.
        min_score: The least confidence to accept from SAM.
    """
    asked = point or (prompt or "").strip()
    if not asked:
        raise BadInput("segment: give point=[row, col].")
    locator = locator_for(context) if isinstance(asked, str) else None
    frame = context.frame(camera, step)
    about = source(context, frame, camera, step) | ({"prompt": asked} if locator else {})
    if point is not None:
        check_pixel(frame, point)
    if locator in ("molmo", "siglip"):
        data, mask = _by_name(context, locator, frame, str(asked))
    elif point is not None and not context.has_model(SAM.name):
        data, mask = _by_depth(survey(context, frame).blob_at(point))
    else:
        data, mask = _by_sam(context, frame, asked, min_score)
    if mask is None:
        return Reply(about | {"found": False, "world_xyz": None} | data)
    pixels = np.argwhere(mask)[:, ::-1]
    box = [*pixels.min(axis=0), *pixels.max(axis=0)]
    images = [jpeg(outlined(frame.rgb, mask))] if context.caller.wants_images else []
    return Reply(about | {"found": True, "score": 1.0, "box": box} | data, images)


def source(context: Context, frame: Frame, camera: str | None, step: int) -> dict[str, Any]:
    """Which image a reading was taken from."""
    return {
        "camera": context.camera_name(camera),
        "step": context.episode.observations.index(step),
        "image_size": frame.size,
    }


def _by_depth(blob: Blob | None) -> _Outline:
    if blob is None:
        return {"world_error": "That pixel is on the bare surface, or outside the workspace."}, None
    return blob.report(), blob.mask


def _by_name(context: Context, model: Locator, frame: Frame, phrase: str) -> _Outline:
    named = find_named(context, model, survey(context, frame), phrase)
    if named is None or named.blob is None:
        name = "Molmo" if model == "molmo" else "SigLIP"
        return {"model": model, "world_error": f"{name} points at no object in reach."}, None
    doubt = {} if named.sure else {"sure": False}
    return {"model": model, "score": None} | doubt | named.blob.report(), named.blob.mask


def _by_sam(context: Context, frame: Frame, prompt: str | list[int], min_score: float) -> _Outline:
    found = ask_sam(context, frame, prompt, min_score)
    if not found.matches:
        return {"model": SAM.name, "world_error": found.reason}, None
    best = found.matches[0]
    if frame.depth is not None and not isinstance(prompt, str):
        best = meant(survey(context, frame), prompt, found.matches)
    data = {"model": SAM.name, "score": best.score, "world_xyz": None}
    if frame.depth is None:
        return data | {"world_error": "This camera has no depth."}, best.mask
    if blob := blob_in(survey(context, frame), best.mask):
        return data | blob.report(), blob.mask
    reason = "The outline is of the bare surface, the robot, or something outside the workspace."
    return data | {"world_error": reason}, best.mask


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
