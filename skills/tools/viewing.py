"""Tools that show the scene in other ways."""

from typing import Annotated

import numpy as np

from rpent.arguments import Count, Number, PixelPair, Xy, between
from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.vectors import vector
from rpent.records.frames import jpeg
from rpent.tool import Reply, tool
from skills.perception import pictures
from skills.perception.pixels import check_pixel
from skills.perception.survey import survey
from skills.tools.measuring import source

_MAX_OBJECTS = 30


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
    size: Annotated[Number, between(0.1, 2)] = 0.8,
    z_max: Number | None = None,
    step: Count = -1,
) -> Reply:
    """Show the scene from above, coloured by height, and list the objects that stand in it.

    Read x and y in metres off its axes; its pixels are not a camera's. It joins every depth
    camera and leaves out the robot. Grey is unseen. Each object's `point` is a pixel of the scene
    camera.

    Args:
        center: The middle of the map, [x, y] in metres. Default: the middle of the objects.
        size: The side of the map, in metres.
        z_max: Leave out what is higher than this, to see under a shelf or spread the colours.
    """
    frames = [context.frame(camera, step) for camera in context.info.cameras]
    scene = survey(context, frames[0])
    points = np.concatenate([f.points[f.valid][~f.on_robot(f.points[f.valid])] for f in frames])
    ceiling = context.info.workspace[1][2] if z_max is None else z_max
    blobs = [blob for blob in scene.blobs if blob.footprint[1][0] < 0.6]
    places = vector([blob.centre for blob in blobs] or [np.median(points[:, :2], axis=0)])
    middle = vector(center or (places.min(axis=0) + places.max(axis=0)) / 2)
    low, corner = scene.surface_height(middle), middle - size / 2
    grid = pictures.height_grid(
        points[(points[:, 2] > low - 0.02) & (points[:, 2] <= ceiling)], corner, size
    )
    if np.isnan(grid).all():
        raise Refused(
            f"No camera sees anything there. The scene is around {places.mean(axis=0).round(2)}, "
            f"and its surface is at z {low:.3f}."
        )
    high = max(float(np.nanquantile(grid, 0.9995)), low + 0.01)
    inside = [blob for blob in blobs if np.abs(blob.centre - middle).max() <= size / 2]
    inside.sort(key=lambda blob: -len(blob.indices))
    data = {
        "step": context.episode.observations.index(step),
        "x_range": [corner[0], corner[0] + size],
        "y_range": [corner[1], corner[1] + size],
        "z_range": [low, high],
        "objects": [blob.report() for blob in inside[:_MAX_OBJECTS]],
    }
    return Reply(data, [jpeg(pictures.height_map(grid, corner, size, low, high))])
