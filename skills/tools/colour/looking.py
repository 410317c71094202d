"""Tools that turn pixels into places with no depth: by a known height, or by two views."""

import math
from typing import Annotated, Any

import numpy as np

from rpent.arguments import Count, Number, Pixel, PixelPair, between
from rpent.episode.context import Context
from rpent.errors import BadInput, Refused, unknown
from rpent.geometry.camera import Frame
from rpent.geometry.rays import crossing, on_level, rays
from rpent.geometry.vectors import Mask, length
from rpent.records.frames import jpeg
from rpent.tool import Reply, tool
from skills.models.vision import SAM
from skills.perception.colour.estimate import point_on_level, sight, surface_of
from skills.perception.colour.regions import region_at
from skills.perception.phrases import MIN_SCORE, ask_molmo, ask_sam, locator_for
from skills.perception.pictures import outlined
from skills.perception.pixels import check_pixel
from skills.tools import locating
from skills.tools.measuring import source

NO_OBJECT = (
    "That is the bare surface, something of the same colour, or outside the scene. Pixels are "
    "[row, col]; view_zoom helps to choose one."
)

_LEAST_ANGLE, _LEAST_BASELINE_M = math.radians(5), 0.02


@tool()
def back_project(
    context: Context,
    row: Pixel,
    col: Pixel,
    z: Number | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Give `world_xyz`, the point in metres that a pixel shows if it lies on the table.

    For anything higher, give its z, or use segment or triangulate.

    Args:
        row: Pixels down from the top.
        col: Pixels from the left.
        z: The point's height in the world frame, in metres. Default: the table top's.
    """
    frame = context.frame(camera, step)
    check_pixel(frame, [row, col])
    xyz = point_on_level(frame, [row, col], surface_of(context) if z is None else z)
    return source(context, frame, camera, step) | {"pixel": [row, col], "world_xyz": xyz}


@tool()
def triangulate(
    context: Context,
    point: PixelPair,
    other_point: PixelPair,
    other_camera: str,
    camera: str | None = None,
    step: Count = -1,
    other_step: Count = -1,
) -> dict[str, Any]:
    """Give `world_xyz` of a spot at any height, from its pixel in each of two images.

    They may be of two cameras, or of one wrist camera at two steps. `gap_m` is how far the two
    lines of sight miss each other: over 0.01, the pixels are not of the same spot.

    Args:
        point: The spot's pixel [row, col] in the first image.
        other_point: Its pixel in the second image.
        other_camera: The camera of the second image.
        other_step: The step of the second image; -1 is the latest.
    """
    if other_camera not in context.info.cameras:
        raise unknown("other_camera", other_camera, context.info.cameras)
    one, other = context.frame(camera, step), context.frame(other_camera, other_step)
    check_pixel(one, point)
    check_pixel(other, other_point)
    way, other_way = rays(one, point), rays(other, other_point)
    angle = math.acos(np.clip(way @ other_way, -1, 1))
    if angle < _LEAST_ANGLE or length(one.origin - other.origin) < _LEAST_BASELINE_M:
        raise Refused(
            "Those images look from nearly the same place or direction, so they fix no distance. "
            "Use another camera, or move the wrist between them."
        )
    xyz, gap = crossing(one.origin, way, other.origin, other_way)
    return source(context, one, camera, step) | {"world_xyz": xyz, "gap_m": gap, "angle": angle}


@tool()
def segment(
    context: Context,
    point: PixelPair | None = None,
    prompt: str | None = None,
    camera: str | None = None,
    step: Count = -1,
    min_score: Annotated[Number, between(0, 1)] = MIN_SCORE,
) -> Reply:
    """Measure the object at a pixel as an upright box or cylinder, and show it outlined.

    SAM outlines it if the server has SAM. Otherwise the outline is the patch of one colour, so
    check the image. `world_xyz` is the middle of its top, `size` its long side, short side and
    height, and `heading` the direction of the long side. `n_views` counts the cameras that see it;
    with one, it is taken to stand on the table.

    Args:
        point: A pixel [row, col] on the object.
        prompt: Or a short noun phrase for it. This needs SAM 3 or Molmo.
        min_score: The least confidence to accept from SAM.
    """
    frame = context.frame(camera, step)
    about = source(context, frame, camera, step)
    mask = outline_of(context, frame, point, prompt, min_score)
    seen = None if mask is None else sight(context, mask, camera, step)
    if mask is None or seen is None:
        return Reply(about | {"found": False, "world_xyz": None, "world_error": why_not(prompt)})
    pixels = np.argwhere(mask)
    inner = pixels[np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).argmin()]
    box = [*pixels.min(axis=0)[::-1], *pixels.max(axis=0)[::-1]]
    data = about | {"found": True, "point": inner, "box": box, "n_views": len(seen.outlines)}
    images = [jpeg(outlined(frame.rgb, mask))] if context.caller.wants_images else []
    return Reply(data | seen.solid.report(), images)


@tool()
def point(context: Context, prompt: str, camera: str | None = None, step: Count = -1) -> Reply:
    """Ask Molmo to point at something, and show where it pointed. This needs Molmo.

    `point` is a pixel [row, col] for pick, place or segment, and `world_xyz` is where it lies if
    it is on the table. If several things fit, `points` holds them all. A model may be wrong.

    Args:
        prompt: A thing or a part of one, like "the handle of the mug".
    """
    reply = locating.point.run(context, {"prompt": prompt, "camera": camera, "step": step})
    if pixel := reply.data["point"]:
        xyz = on_level(context.frame(camera, step), pixel, surface_of(context))
        reply.data["world_xyz"] = xyz if np.isfinite(xyz).all() else None
    return reply


def outline_of(
    context: Context,
    frame: Frame,
    pixel: list[int] | None,
    prompt: str | None = None,
    min_score: float = MIN_SCORE,
) -> Mask | None:
    """The pixels of what is meant, by the best means that the episode has."""
    asked = pixel or (prompt or "").strip()
    if not asked:
        raise BadInput("Give point=[row, col], a pixel on the object.")
    if isinstance(asked, str) and locator_for(context) == "molmo":
        if not (pointed := ask_molmo(context, frame, asked).pixels):
            return None
        asked = pointed[0]
    if not isinstance(asked, str):
        check_pixel(frame, asked)
        if not context.has_model(SAM.name):
            return region_at(frame, asked)
    return next((match.mask for match in ask_sam(context, frame, asked, min_score).matches), None)


def why_not(prompt: str | None) -> str:
    if not prompt:
        return NO_OBJECT
    return f"The model finds no {prompt!r} on the table. Name its colour, or give point=[row, col]."
