"""The tool that finds things by words."""

from __future__ import annotations

from typing import Any

import numpy as np

from rpent.episode.context import Context
from rpent.errors import BadInput
from rpent.tool import tool
from skills.manipulation.identifying import identify
from skills.models.vision import SIGLIP
from skills.motion.route import attempt
from skills.perception.scene.listing import measured, pixel_of
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Front
from skills.perception.scene.senses import scene_of
from skills.perception.scene.target import Target
from skills.perception.scene.view import View
from skills.perception.words.grounding import Use
from skills.perception.words.search import Search
from skills.tools.outcome import observed
from skills.tools.targets import Id


@tool("moves", model=SIGLIP.name)
@observed
def find(
    context: Context, prompt: str, to: Use | None = None, other_than: list[Id] | None = None
) -> dict[str, Any]:
    """Give the `id` of each thing or part that some words name. It grasps nothing.

    When unsure, it moves a wrist camera closer. If nothing fits, or several things do, it refuses
    and lists the candidates. Each `point` is in the scene camera's image of `seen_step`.

    Args:
        prompt: Like "the left plate", "both mugs" or "the bowl between the plate and the box".
        to: What you will do with it, which rules out things that do not allow that.
        other_than: The ids of things that it cannot be.
    """
    if not prompt.strip():
        raise BadInput('find: prompt is empty. Name a thing, like "the red mug".')
    scene, step = scene_of(context, every_camera=True), context.episode.observations.latest
    view = View(context.frame())

    def search() -> dict[str, Any]:
        found = identify(context, Search(context, scene, prompt, to, other_than or ()))
        things = [_entry(scene, target, view) for target in found.targets]
        return {"stop_reason": "reached", "things": things, "sure": found.sure, "seen_step": step}

    return attempt(search)


def _entry(scene: Scene, target: Target, view: View) -> dict[str, Any]:
    thing, part = target.thing, target.part
    if thing is None:
        pixel = np.rint(view.frame.project(target.xyz)[0]).astype(int)
        return {"id": None, "world_xyz": target.xyz, "point": pixel}
    if part is not None:
        return part.report() | {"of": thing.id, "point": pixel_of(thing, view, target.xyz)}
    fronts = [each.report() for each in scene.parts(thing) if isinstance(each, Front)]
    return {"id": thing.id} | measured(thing, view) | ({"fronts": fronts} if fronts else {})
