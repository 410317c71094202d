"""A tool that finds again what was seen before, in this episode or another."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from rpent.arguments import Count, PixelPair, Xyz
from rpent.context import Context
from rpent.errors import BadInput, Refused
from rpent.geometry.vectors import vector
from rpent.tool import tool
from skills.flash.finder import find, look_closer
from skills.flash.signature import MAX_OBJECT_M, Signature, object_signature, spot_signature
from skills.perception.pixels import point_at
from skills.perception.survey import survey
from skills.tools.measuring import source

NO_LOCATOR_MODEL = (
    "Finding a phrase needs SAM 3 at --sam3-endpoint or Molmo at --molmo-endpoint, which this "
    "release cannot drive."
)


@tool()
def locate(
    context: Context,
    point: PixelPair | None = None,
    seen_step: Count = 0,
    seen_camera: str | None = None,
    signature: dict[str, Any] | None = None,
    prompt: str | None = None,
    near: Xyz | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Find where something that was seen earlier is now, by its colours, shape and neighbours.

    It gives `found`, `world_xyz`, a `point` for pick or place, and `turn`, the radians by which
    it has turned. If `sure` is false it is partly hidden: move the wrist camera over it and call
    again with that camera and `near`.

    Args:
        point: A pixel [row, col] on the thing, in the earlier image.
        seen_step: The step of that image.
        seen_camera: The camera of that image. Default: the scene camera.
        signature: Or the `signature` of an anchor in a Flash plan.
        prompt: Or words that describe it. This needs a model.
        near: Where it is expected, in metres. Default: where it was.
        camera: The camera to look with now. Default: the scene camera.
        step: The step to look in; -1 is the latest.
    """
    if seen_camera is not None and seen_camera not in context.info.cameras:
        raise BadInput(f"seen_camera must be one of {', '.join(context.info.cameras)}.")
    if signature is not None:
        wanted = _parsed(signature)
    elif point is not None:
        wanted = _seen(context, point, seen_camera, seen_step)
    else:
        raise BadInput(NO_LOCATOR_MODEL if prompt else "locate: give point, or signature.")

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
    }


def _parsed(signature: dict[str, Any]) -> Signature:
    try:
        return Signature.model_validate(signature)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise BadInput(f"locate: signature.{key}: {problem['msg']}.") from None


def _seen(context: Context, point: list[int], camera: str | None, step: int) -> Signature:
    scene = survey(context, context.frame(camera, step))
    blob = scene.blob_at(point)
    if blob is not None and blob.footprint[1][0] < MAX_OBJECT_M:
        return object_signature(scene, blob)
    spot = spot_signature(scene, point_at(scene.frame, point))
    if spot is None:
        raise Refused(f"Pixel {point} of step {step} is on the bare surface: nothing to find.")
    return spot
