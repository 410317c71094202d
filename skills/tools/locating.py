"""Tools that find a thing: by its name, or by how it looked in this episode or another."""

from typing import Any

import numpy as np

from rpent.arguments import Count, PixelPair, Xyz
from rpent.episode.context import Context
from rpent.errors import BadInput, Refused
from rpent.files.validation import validated
from rpent.geometry.vectors import length, vector
from rpent.records.frames import jpeg
from rpent.tool import Reply, tool
from skills.flash.finder import CLOSER_LOOK_M, find, look_closer, seen_whole
from skills.flash.signature import MAX_OBJECT_M, Signature, object_signature, spot_signature
from skills.models.vision import MOLMO
from skills.perception.phrases import Locator, ask_molmo, find_named, locator_for
from skills.perception.pictures import ringed
from skills.perception.pixels import point_at
from skills.perception.survey import Survey, survey
from skills.tools.measuring import source


@tool(model=MOLMO.name)
def point(context: Context, prompt: str, camera: str | None = None, step: Count = -1) -> Reply:
    """Ask Molmo to point at something, and show where it pointed.

    `point` is a pixel [row, col] for pick, place or segment, and `world_xyz` the surface that it
    shows. If several things fit, `points` holds them all. Check the image: a model may be wrong.

    Args:
        prompt: A thing or a part of one, like "the handle of the top drawer".
    """
    if not prompt.strip():
        raise BadInput('point: prompt is empty. Name a thing, like "the red mug".')
    frame = context.frame(camera, step)
    about = source(context, frame, camera, step)
    pointing = ask_molmo(context, frame, prompt)
    pixel = next(iter(pointing.pixels), None)
    data = about | {
        "found": pixel is not None,
        "point": pixel,
        "points": pointing.pixels,
        "world_xyz": frame.points[*pixel] if pixel and frame.valid[*pixel] else None,
        "answer": pointing.answer,
    }
    shown = pixel is not None and context.caller.wants_images
    return Reply(data, [jpeg(ringed(frame.rgb, pointing.pixels))] if shown else [])


@tool()
def locate(
    context: Context,
    point: PixelPair | None = None,
    seen_step: Count = 0,
    seen_camera: str | None = None,
    signature: dict[str, Any] | None = None,
    prompt: str | None = None,
    locator: Locator | None = None,
    near: Xyz | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Find where something is now: by its earlier colours, shape and neighbours, or by its name.

    It gives `found`, `world_xyz`, a `point` for pick or place, and `turn`, the radians by which
    it has turned. If `sure` is false it is partly hidden: move the wrist camera over it and call
    again with that camera and `near`.

    Args:
        point: A pixel [row, col] on the thing, in the earlier image.
        seen_step: The step of that image.
        seen_camera: The camera of that image. Default: the scene camera.
        signature: Or the `signature` of an anchor in a Flash plan.
        prompt: Or a short noun phrase for it. This needs SAM 3, Molmo or SigLIP.
        locator: The model to prefer for a prompt: segment (SAM 3, the default), molmo or siglip.
        near: Where it is expected, in metres. Default: where it was.
        camera: The camera to look with now. Default: the scene camera.
        step: The step to look in; -1 is the latest.
    """
    if seen_camera is not None and seen_camera not in context.info.cameras:
        raise BadInput(f"seen_camera must be one of {', '.join(context.info.cameras)}.")
    if signature is not None:
        wanted = validated(Signature, signature, "locate: signature")
    elif point is not None:
        wanted = _seen(context, point, seen_camera, seen_step)
    elif prompt and prompt.strip():
        locator = locator_for(context, locator)
        frame = context.frame(camera, step)
        scene, about = survey(context, frame), source(context, frame, camera, step)
        closer = about["camera"] != context.camera_name(seen_camera)
        found = _by_name(context, locator, scene, prompt, near, closer=closer)
        return about | {"locator": locator} | found
    else:
        raise BadInput("locate: give point=[row, col], signature or prompt.")

    frame = context.frame(camera, step)
    scene, about = survey(context, frame), source(context, frame, camera, step)
    if near is not None and about["camera"] != context.camera_name(seen_camera):
        sighting = look_closer(scene, wanted, vector(near))
    else:
        sighting = find(scene, wanted, None if near is None else vector(near))
    if sighting is None:
        return about | {"found": False, "world_xyz": None}
    if sighting.blob is not None:
        pixel = sighting.blob.pixel
    else:
        nearest = np.argmin(np.linalg.norm(scene.obstacles - sighting.position, axis=1))
        pixel = list(divmod(int(scene.raised[nearest]), frame.size[1]))
    return about | {
        "found": True,
        "sure": sighting.sure,
        "score": sighting.score,
        "world_xyz": sighting.position,
        "point": pixel,
        "turn": sighting.turn,
        "look_alikes": sighting.look_alikes,
    }


def _by_name(
    context: Context,
    locator: Locator,
    scene: Survey,
    phrase: str,
    near: list[float] | None,
    *,
    closer: bool,
) -> dict[str, Any]:
    """A `closer` look that lands far from `near` has found something else."""
    named = find_named(context, locator, scene, phrase, None if near is None else vector(near))
    if named is None or (closer and near and length((named.position - near)[:2]) > CLOSER_LOOK_M):
        return {"found": False, "world_xyz": None}
    blob = None if named.spot else named.blob
    return {
        "found": True,
        "sure": named.sure and (blob is None or seen_whole(blob)),
        "score": named.score,
        "world_xyz": named.position,
        "median_xyz": named.position if blob is None else np.median(blob.points, axis=0),
        "point": named.pixel,
        "turn": 0.0,
    }


def _seen(context: Context, point: list[int], camera: str | None, step: int) -> Signature:
    scene = survey(context, context.frame(camera, step))
    blob = scene.blob_at(point)
    if blob is not None and blob.footprint[1][0] < MAX_OBJECT_M:
        return object_signature(scene, blob)
    spot = spot_signature(scene, point_at(scene.frame, point))
    if spot is None:
        raise Refused(f"Pixel {point} of step {step} is on the bare surface: nothing to find.")
    return spot
