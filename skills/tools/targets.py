"""Turns a tool's `point`, `id` or `prompt` into a place in the scene."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rpent.arguments import Count
from rpent.episode.context import Context
from rpent.errors import BadInput, Refused
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array
from skills.manipulation.identifying import identify
from skills.perception.denoising import denoised
from skills.perception.phrases import find_named, locator_for
from skills.perception.pixels import check_pixel, point_at, require_depth
from skills.perception.scene.listing import pixel_of
from skills.perception.scene.model import Scene
from skills.perception.scene.senses import scene_of
from skills.perception.scene.target import Target
from skills.perception.scene.view import View
from skills.perception.survey import survey
from skills.perception.words.grounding import Use
from skills.perception.words.search import Search

Id = Annotated[Count, Field(ge=1)]


def target_of(
    context: Context,
    point: list[int] | None = None,
    id: int | None = None,
    prompt: str | None = None,
    camera: str | None = None,
    step: int = -1,
    use: Use | None = None,
) -> Target:
    """Of the three ways, the first that is given counts."""
    if point is None and id is None and not (prompt or "").strip():
        raise BadInput("Give point=[row, col], an id from view_scene, or a prompt.")
    if point is None and id is None:
        locator = locator_for(context)
        if locator == "siglip":
            return _by_words(context, str(prompt), use)
        named = find_named(
            context, locator, survey(context, context.frame(camera, step)), str(prompt).strip()
        )
        if named is None:
            raise Refused(
                f"The model finds no {prompt!r} in the workspace. Name its colour and shape, or "
                "give point=[row, col]."
            )
        point = named.pixel
    scene = scene_of(context, every_camera=point is None)
    if point is None:
        return with_id(scene, int(id or 0))
    xyz, error = seen_at(context.frame(camera, step), point)
    thing = scene.thing_at(xyz, 0.008 + 3 * error)
    if xyz[2] < scene.space.table_z(xyz) + 0.003 + 3 * error:
        # The floor of a flat dish is as low as the surface.
        around = (
            t
            for t in scene.things
            if t.rim and np.linalg.norm(xyz[:2] - t.centre) < 0.85 * t.rim.radius
        )
        return Target(xyz, next(around, None))
    if (
        thing is None
        and context.episode.observations.index(step) < context.episode.observations.latest
    ):
        raise Refused(f"What pixel {point} showed at step {step} is no longer there. Look again.")
    return Target(xyz, thing)


def _by_words(context: Context, phrase: str, use: Use | None) -> Target:
    scene = scene_of(context, every_camera=True)
    first, *others = identify(context, Search(context, scene, phrase, use)).targets
    if others:
        raise Refused(f"{phrase!r} names {1 + len(others)} things. Name one for each call.")
    return first


def aimed_at(context: Context, target: Target, point: list[int] | None) -> dict[str, Any]:
    """For a result: where an id or a prompt was, so that a plan can find it again without them."""
    if point is not None or target.thing is None:
        return {}
    near = target.xyz if target.exact else None
    return {"point": pixel_of(target.thing, View(context.frame()), near)}


def with_id(scene: Scene, id: int) -> Target:
    parts = list(scene.all_parts())
    if thing := scene.thing(id):
        return Target(thing.position, thing, exact=False)
    for thing, part in parts:
        if part.id == id:
            return Target(part.position, thing, part)
    if hidden := scene.hidden_part(id):
        return Target(hidden[1].position, hidden[0])
    ids = ", ".join(str(number) for number in sorted(thing.id for thing in scene.things)) or "none"
    raise Refused(f"Nothing in view has the id {id}. The things are: {ids}. Call view_scene.")


def seen_at(frame: Frame, pixel: list[int]) -> tuple[Array, float]:
    """The point that a pixel shows, and its error. A hole takes the depth around it."""
    check_pixel(frame, pixel)
    require_depth(frame)
    smooth, error = denoised(frame)
    xyz = point_at(smooth, pixel, 0 if smooth.valid[*pixel] else 3)
    if frame.on_robot(xyz[None])[0]:
        raise Refused(
            f"Pixel {list(pixel)} is on the robot itself. Choose another, use another camera, or "
            "move the hand aside."
        )
    return xyz, error * float(frame.project(xyz)[1]) ** 2
