"""Tools that turn pixels into world points, and refuse those outside a camera's valid range."""

import functools
from dataclasses import replace
from typing import Annotated, Any

from robots._shared.tools.setup import cell_setup
from rpent.arguments import Count, Number, Pixel, PixelPair, between
from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.vectors import Array, vector
from rpent.tool import Reply, Tool, tool
from skills.tools import locating, measuring


@tool()
def back_project(
    context: Context,
    row: Pixel,
    col: Pixel,
    camera: str | None = None,
    target_name: str | None = None,
    step: Count = -1,
    window_radius: Annotated[Count, between(0, 20)] = 2,
) -> dict[str, Any]:
    """Give `world_xyz`, the world point that a pixel shows, and each hand's offset to it.

    It is on the visible surface, not an object's centre; segment gives that. A point outside the
    camera's validity box is refused.

    Args:
        row: Pixels down from the top.
        col: Pixels from the left.
        target_name: What the pixel shows, for the record.
        window_radius: The depth is the median within this many pixels.
    """
    asked = {"camera": camera, "step": step, "window_radius": window_radius}
    data = measuring.back_project.run(context, {"row": row, "col": col} | asked).data
    return data | _located(context, data["world_xyz"], camera, step, target_name)


@tool()
def segment(
    context: Context,
    point: PixelPair | None = None,
    prompt: str | None = None,
    camera: str | None = None,
    target_name: str | None = None,
    step: Count = -1,
    min_score: Annotated[Number, between(0, 1)] = 0.2,
    min_valid_depth_pixels: Annotated[Count, between(1, 100_000)] = 25,
) -> Reply:
    """Measure the object at a pixel, and show it outlined.

    `world_xyz` is the middle of its top, in the world. `size` is its long side, short side and
    height, and a hollow object has a `rim_radius`. An object outside the camera's validity box is
    refused. SAM outlines it if the server has SAM, and otherwise depth does.

    Args:
        point: A pixel [row, col] on the object.
        prompt: Or a short noun phrase for it. This needs SAM 3 or Molmo.
        target_name: What the object is, for the record.
        min_score: The least confidence to accept from SAM.
        min_valid_depth_pixels: Refuse an object with fewer pixels of depth than this.
    """
    reply = measuring.segment.run(
        context,
        {"point": point, "prompt": prompt, "camera": camera, "step": step, "min_score": min_score},
    )
    if reply.data["world_xyz"] is None:
        return reply
    if (count := reply.data["n_valid"]) < min_valid_depth_pixels:
        raise Refused(
            f"The object has {count} pixels of depth; min_valid_depth_pixels is "
            f"{min_valid_depth_pixels}. Use another camera, or ask for fewer."
        )
    located = _located(context, vector(reply.data["world_xyz"]), camera, step, target_name)
    return Reply(reply.data | located, reply.images)


def _within_validity(general: Tool) -> Tool:
    """A tool that gives `world_xyz`, made to refuse a point outside the camera's validity box."""

    @functools.wraps(general.function)
    def checked(context: Context, **arguments: Any) -> Reply:
        reply = general.run(context, arguments)
        data = reply.data
        if data["world_xyz"] is not None:
            xyz, name = vector(data["world_xyz"]), arguments.get("prompt")
            data = data | _located(context, xyz, data["camera"], data["step"], name)
        return Reply(data, reply.images)

    return replace(general, function=checked)


point, locate = _within_validity(locating.point), _within_validity(locating.locate)


def _located(
    context: Context, point: Array, camera: str | None, step: int, target_name: str | None
) -> dict[str, Any]:
    name = context.camera_name(camera)
    depth = float(context.frame(name, step).project(point)[1])
    if box := cell_setup(context)["localization_validity"].get(name):
        low, high, depths = box["right_base_xyz_min"], box["right_base_xyz_max"], box["depth_m"]
        if (point < low).any() or (point > high).any() or not depths[0] <= depth <= depths[1]:
            raise Refused(
                f"That is {point.round(3).tolist()} at a depth of {depth:.2f} m, outside the "
                f"{name} camera's localization_validity: {low} to {high}, at depths {depths}. "
                "Choose a pixel well inside the object."
            )
    return {
        "target_name": target_name,
        "coordinate_frame": context.state.shown["coordinate_frame"],
        "world_xyz": point,
        "depth_m": depth,
        "selection_valid": True,
        "delta_from_tcp": {arm: point - s.pose.position for arm, s in context.state.arms.items()},
    }
