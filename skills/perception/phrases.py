"""Finds what a phrase names in one image: with SAM 3, with Molmo, or else with SigLIP."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from rpent.episode.context import Context
from rpent.errors import BadInput
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array, length, vector
from skills.models.molmo import MolmoClient, Pointing
from skills.models.sam import SamClient, Segmentation
from skills.models.vision import MOLMO, SAM, SIGLIP
from skills.perception.blob import Blob
from skills.perception.masks import blob_in, is_furniture
from skills.perception.scene.listing import pixel_of
from skills.perception.scene.model import Scene
from skills.perception.scene.senses import scene_of
from skills.perception.scene.target import Target
from skills.perception.survey import Survey
from skills.perception.words.search import Search

Locator = Literal["segment", "molmo", "siglip"]
"""The first two are RPent's names, for SAM 3 and Molmo."""

MIN_SCORE = 0.2
# Matches with this share of the best score are as likely to be meant.
_AS_GOOD = 0.8


@dataclass(frozen=True, eq=False)
class Named:
    """One thing that fits a phrase."""

    pixel: list[int]
    position: Array
    """The middle of an object's top, or a spot."""
    blob: Blob | None
    """None on the bare surface."""
    score: float | None = None
    spot: bool = False
    sure: bool = True
    """False if something else may fit the phrase better."""


def locator_for(context: Context, preferred: Locator | None = None) -> Locator:
    """The way that is configured, and of several the preferred one. SigLIP is the last."""
    if preferred == "siglip" and context.has_model(SIGLIP.name):
        return "siglip"
    has_molmo, has_sam = context.has_model(MOLMO.name), context.has_model(SAM.name)
    wants_molmo = has_molmo and preferred == "molmo"
    if has_sam and not wants_molmo and context.use_model(SAM.name, lambda sam: sam.takes_text):
        return "segment"
    if has_molmo:
        return "molmo"
    if context.has_model(SIGLIP.name):
        return "siglip"
    has = "runs SAM 2.1, which takes no text" if has_sam else "has neither"
    raise BadInput(
        "A prompt needs SAM 3 (--sam3-endpoint or --sam3-model-path) or Molmo (--molmo-endpoint "
        f"or --molmo-model-path), and this server {has}. With depth cameras, the words extra "
        "would also do. Give point=[row, col], a pixel on the object."
    )


def find_named(
    context: Context, locator: Locator, scene: Survey, phrase: str, near: Array | None = None
) -> Named | None:
    """The best match in the workspace. Of equally good ones, the nearest to `near` in x and y."""
    if locator == "segment":
        found = _outlined(scene, ask_sam(context, scene.frame, phrase, MIN_SCORE))
    elif locator == "siglip":
        found = _ranked(context, scene, phrase, any_of_several=near is not None)
    else:
        pixels = ask_molmo(context, scene.frame, phrase).pixels
        found = [named for pixel in pixels if (named := _pointed_at(scene, pixel))]
    if near is not None:
        found.sort(key=lambda named: length((named.position - near)[:2]))
    return found[0] if found else None


def ask_sam(
    context: Context, frame: Frame, prompt: str | list[int], min_score: float
) -> Segmentation:
    return context.use_model(
        SAM.name, lambda sam: SamClient.segment(sam, frame.rgb, prompt, min_score)
    )


def ask_molmo(context: Context, frame: Frame, phrase: str) -> Pointing:
    return context.use_model(MOLMO.name, lambda molmo: MolmoClient.point(molmo, frame.rgb, phrase))


def _ranked(context: Context, seen: Survey, phrase: str, *, any_of_several: bool) -> list[Named]:
    """Raises `Refused`, which lists the candidates. It takes no closer look."""
    scene = scene_of(context, every_camera=True)
    view = next((each for each in scene.space.views[::-1] if each.source is seen.frame), None)
    if view is None or view.moment != context.episode.observations.moment:
        scene = Scene()
        scene.add(seen.frame, context.info.workspace)
        view = scene.space.views[0]
    search = Search(context, scene, phrase)
    found = search.attempt()
    targets, failure = found.targets, found.failure
    if failure and any_of_several and failure.problem == "ambiguous":
        things = filter(None, map(scene.thing, failure.candidates))
        targets = [Target(thing.position, thing) for thing in things]
    if failure and not targets:
        raise search.refusal(failure)
    pixels = (t.thing and pixel_of(t.thing, view, t.xyz if t.part else None) for t in targets)
    named = (_pointed_at(seen, pixel) for pixel in pixels if pixel)
    return [replace(each, sure=found.sure and not found.doubtful) for each in named if each]


def _outlined(scene: Survey, segmentation: Segmentation) -> list[Named]:
    found: list[Named] = []
    for match in segmentation.matches:
        if found and (match.score or 0) < _AS_GOOD * (found[0].score or 0):
            break
        if blob := blob_in(scene, match.mask):
            found.append(Named(blob.pixel, blob.position, blob, match.score))
    return found


def _pointed_at(scene: Survey, pixel: list[int]) -> Named | None:
    if not scene.shows(pixel):
        return None
    blob = scene.blob_at(pixel)
    if blob is not None and not is_furniture(blob):
        return Named(pixel, blob.position, blob)
    return Named(pixel, vector(scene.frame.points[*pixel]), blob, spot=True)
