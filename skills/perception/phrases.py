"""Finds what a phrase names: SAM 3 outlines it, or Molmo points and depth outlines it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from rpent.episode.context import Context
from rpent.errors import BadInput
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array, length, vector
from skills.models.molmo import MolmoClient, Pointing
from skills.models.sam import SamClient, Segmentation
from skills.models.vision import MOLMO, SAM
from skills.perception.blob import Blob
from skills.perception.masks import blob_in, is_furniture
from skills.perception.survey import Survey

Locator = Literal["segment", "molmo"]
"""RPent's names for the two ways."""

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


def locator_for(context: Context, preferred: Locator | None = None) -> Locator:
    """The way that is configured, and of two the preferred one."""
    has_molmo, has_sam = context.has_model(MOLMO.name), context.has_model(SAM.name)
    wants_molmo = has_molmo and preferred == "molmo"
    if has_sam and not wants_molmo and context.use_model(SAM.name, lambda sam: sam.takes_text):
        return "segment"
    if has_molmo:
        return "molmo"
    has = "runs SAM 2.1, which takes no text" if has_sam else "has neither"
    raise BadInput(
        "A prompt needs SAM 3 (--sam3-endpoint or --sam3-model-path) or Molmo (--molmo-endpoint "
        f"or --molmo-model-path), and this server {has}. Give point=[row, col], a pixel on the "
        "object."
    )


def find_named(
    context: Context, locator: Locator, scene: Survey, phrase: str, near: Array | None = None
) -> Named | None:
    """The best match in the workspace. Of equally good ones, the nearest to `near` in x and y."""
    if locator == "segment":
        found = _outlined(scene, ask_sam(context, scene.frame, phrase, MIN_SCORE))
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
