"""Tools that show the scene in other ways."""

from typing import Annotated, Any

import numpy as np

from rpent.arguments import Count, Number, PixelPair, Xy, between
from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import vector
from rpent.records.frames import jpeg
from rpent.tool import Reply, tool
from skills.perception import pictures
from skills.perception.pixels import check_pixel, require_depth
from skills.perception.scene import listing
from skills.perception.scene.model import Scene
from skills.perception.scene.senses import scene_of, senses_of
from skills.perception.scene.view import View
from skills.tools.measuring import source

_MAX_OBJECTS = 30
_MAP_M = 0.8


@tool()
def view_scene(context: Context) -> Reply:
    """List every thing and its parts, and show their ids on the scene camera's image.

    An id lasts through the episode, and any tool takes it in place of a pixel. `size` is
    [long side, short side, height] in metres, and `world_xyz` the middle of the top. Parts are
    drawers, doors, knobs, and spaces to put things in. `unseen` says what the cameras miss.
    Hidden things and parts have a null `point`, but are marked. A round vessel's parts are not.
    """
    senses, frame = senses_of(context), context.frame()
    if senses.in_motion:
        raise Refused("The robot is moving. Call view_scene when the motion has ended.")
    with senses.lock:
        scene = scene_of(context, every_camera=True)
        view = View(frame)
        things, notes = listing.listed(scene, view), listing.unseen(scene, view)
    data = source(context, frame, None, -1) | {"things": things, "unseen": notes}
    if not context.caller.wants_images:
        return Reply(data)
    parts = [
        part for thing in things if "rim_radius" not in thing for part in thing.get("parts", ())
    ]
    return Reply(
        data, [jpeg(pictures.marked(frame.rgb, _marks(things, frame), _marks(parts, frame)))]
    )


def _marks(entries: list[dict[str, Any]], frame: Frame) -> dict[int, list[float]]:
    """Each id's pixel. A hidden thing is marked where it would be seen."""
    return {
        each["id"]: each["point"] or frame.project(each["world_xyz"])[0].tolist()
        for each in entries
    }


@tool()
def view_zoom(
    context: Context,
    point: PixelPair,
    size: Annotated[Count, between(16, 512)] = 128,
    camera: str | None = None,
    step: Count = -1,
) -> Reply:
    """Enlarge part of an image. Read pixels off its axes, which count in the original image.

    Args:
        point: The middle of the view, [row, col].
        size: The side of the view, in the original's pixels.
    """
    frame = context.frame(camera, step)
    check_pixel(frame, point)
    size = min(size, *frame.size)
    top, left = (
        min(max(at - size // 2, 0), end - size) for at, end in zip(point, frame.size, strict=True)
    )
    shown = {"row_range": [top, top + size - 1], "col_range": [left, left + size - 1]}
    picture = pictures.zoomed(frame.rgb, top, left, size)
    return Reply(source(context, frame, camera, step) | shown, [jpeg(picture)])


@tool()
def view_height_map(
    context: Context,
    center: Xy | None = None,
    size: Annotated[Number, between(0.1, 2)] = _MAP_M,
    z_max: Number | None = None,
    step: Count = -1,
) -> Reply:
    """Show the scene from above, coloured by height, and list the objects that stand in it.

    Read x and y in metres off its axes; its pixels are not a camera's. It joins every depth
    camera and leaves out the robot. Grey is unseen. Each object's `point` is a pixel of the scene
    camera. `not_listed` counts those beyond the map.

    Args:
        center: The middle of the map, [x, y] in metres. Default: the middle of the objects.
        size: The side of the map, in metres. With neither this nor `center`, the map grows
            to show every object.
        z_max: Leave out what is higher than this, to see under a shelf or spread the colours.
    """
    frames = [context.frame(camera, step) for camera in context.info.cameras]
    require_depth(frames[0])
    scene = Scene()
    frames = [frame for frame in frames if frame.depth is not None]
    for frame in frames:
        scene.add(frame, context.info.workspace)
    points = np.concatenate([f.points[f.valid][~f.on_robot(f.points[f.valid])] for f in frames])
    ceiling = context.info.workspace[1][2] if z_max is None else z_max
    places = vector([thing.centre for thing in scene.things] or [np.median(points[:, :2], axis=0)])
    middle = vector(center or (places.min(axis=0) + places.max(axis=0)) / 2)
    if center is None and size == _MAP_M:
        size = max(size, round(2 * float(np.abs(places - middle).max()) + 0.3, 1))
    low, corner = float(scene.space.table_z(middle)), middle - size / 2
    grid = pictures.height_grid(
        points[(points[:, 2] > low - 0.02) & (points[:, 2] <= ceiling)], corner, size
    )
    if np.isnan(grid).all():
        raise Refused(
            f"No camera sees anything there. The scene is around {places.mean(axis=0).round(2)}, "
            f"and its surface is at z {low:.3f}."
        )
    high = max(float(np.nanquantile(grid, 0.9995)), low + 0.01)
    inside = [thing for thing in scene.things if np.abs(thing.centre - middle).max() <= size / 2]
    data = {
        "step": context.episode.observations.index(step),
        "x_range": [corner[0], corner[0] + size],
        "y_range": [corner[1], corner[1] + size],
        "z_range": [low, high],
        "objects": [
            listing.measured(thing, scene.space.views[0])
            | {"z_top": thing.top, "z_support": thing.bottom, "n_valid": len(thing.cloud)}
            for thing in inside[:_MAX_OBJECTS]
        ],
    }
    if left_out := len(scene.things) - len(inside[:_MAX_OBJECTS]):
        data["not_listed"] = left_out
    return Reply(data, [jpeg(pictures.height_map(grid, corner, size, low, high))])
