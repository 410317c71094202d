"""Finds an anchor's signature in the current scene."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rpent.geometry.vectors import Array, length, vector
from skills.flash.appearance import Appearance, appearance_of
from skills.flash.patch import Patch
from skills.flash.signature import ObjectSignature, Signature, others
from skills.perception.blob import Blob
from skills.perception.survey import Survey

MAX_MISMATCH = 1.0
# Candidates this near to the best in mismatch are look-alikes, told apart by their neighbours.
_ALIKE = 0.35
# The object itself mostly scores above 0.8. With it gone, a can of its size may score 0.5.
_MIN_OBJECT_SCORE = 0.6
_MIN_PATCH_SCORE = 0.5
_PATCH_SPAN_M = 0.048
# Patch scores are lower from another viewpoint, so less is asked on a recognised object.
_MIN_PATCH_SCORE_ON_BODY = 0.35
# With this much of its outline cut off, an object's centre is in doubt.
_MAX_HIDDEN = 0.12
CLOSER_LOOK_M = 0.05
"""How far a closer look may move an anchor's position."""


@dataclass(frozen=True, eq=False)
class AnchorMatch:
    """Where an anchor was found, as (3,) in the world, and how good the match is."""

    position: Array
    score: float
    """From 0 to 1."""
    sure: bool
    blob: Blob | None = None
    turn: float = 0.0
    """How far it has turned about the vertical, if it is long enough to tell."""
    look_alikes: int = 0
    """How many other things have its colours and size."""


def find(scene: Survey, signature: Signature, near: Array | None = None) -> AnchorMatch | None:
    """The best match of a signature. `near` is where it is expected, by default where it was."""
    expected = vector(signature.position) if near is None else near
    body = signature.body
    blob = None if body is None else _recognise(scene, body, expected - signature.position)
    if body is not None and blob is not None and signature.kind == "object":
        score = 1 - 0.5 * body.look.mismatch(appearance_of(blob)) / MAX_MISMATCH
        if score >= _MIN_OBJECT_SCORE:
            alike = len(_resembling(scene.blobs, body.look)) - 1
            turn = _turn(body, blob)
            return AnchorMatch(blob.position, score, seen_whole(blob), blob, turn, alike)
        blob = None
    if signature.patch is None:
        return None

    patch, found = Patch.decode(signature.patch), []
    guesses = [(expected, _MIN_PATCH_SCORE)]
    if body is not None and blob is not None:
        carried = signature.position + (blob.position - body.position) * [1, 1, 0]
        carried[2] += blob.support - body.support
        guesses.insert(0, (carried, _MIN_PATCH_SCORE_ON_BODY))
        guesses = guesses[: 1 + (length(carried - expected) > 0.02)]
    for guess, least in guesses:
        position, score = patch.match(scene.frame, guess, _PATCH_SPAN_M)
        # An object that was not recognised as a whole must match well, or it is another one.
        if score >= (0.65 if signature.kind == "object" else least):
            found.append(AnchorMatch(position, score, signature.kind == "spot"))
    return max(found, key=lambda match: match.score, default=None)


def look_closer(scene: Survey, signature: Signature, near: Array) -> AnchorMatch | None:
    """The object at `near`, from a new viewpoint. Colours differ there, so height decides."""
    body = signature.body
    if body is None or signature.kind != "object":
        return find(scene, signature, near)
    candidates = [
        blob
        for blob in scene.blobs
        if length(blob.centre - near[:2]) < CLOSER_LOOK_M
        and abs(blob.top - near[2]) < 0.015
        and blob.footprint[1][0] > 0.6 * body.look.size[0]
    ]
    blob = min(candidates, key=lambda each: length(each.position - near), default=None)
    if blob is None:
        return None
    return AnchorMatch(blob.position, 1.0, blob.hidden <= _MAX_HIDDEN, blob, _turn(body, blob))


def seen_whole(blob: Blob) -> bool:
    """Whether enough of it shows to tell where its centre is."""
    return bool(blob.rim and blob.rim.round) or blob.hidden <= _MAX_HIDDEN


def _recognise(scene: Survey, body: ObjectSignature, shift: Array) -> Blob | None:
    scored = _resembling(scene.blobs, body.look)
    if len(scored) < 2:
        return scored[0][1] if scored else None
    alike = [(mismatch, blob) for mismatch, blob in scored if mismatch < scored[0][0] + _ALIKE]

    def cost(entry: tuple[float, Blob]) -> float:
        mismatch, blob = entry
        moved = length(blob.centre - (body.position + shift)[:2])
        raised = abs(blob.top - body.position[2])
        return mismatch + _strangeness(scene, blob, body) + 3 * moved + 10 * raised

    return min(alike, key=cost)[1] if len(alike) > 1 else alike[0][1]


def _resembling(blobs: list[Blob], look: Appearance) -> list[tuple[float, Blob]]:
    """The blobs that could be this object, the likeliest first."""
    tall = [blob for blob in blobs if abs(blob.height - look.size[2]) < 0.03 + 0.1 * look.size[2]]
    scored = [(look.mismatch(appearance_of(blob)), blob) for blob in tall]
    return sorted((entry for entry in scored if entry[0] < MAX_MISMATCH), key=lambda e: e[0])


def _strangeness(scene: Survey, blob: Blob, body: ObjectSignature) -> float:
    """How much a candidate's distances to its neighbours differ from those recorded.

    The nearest neighbours count most.
    """
    around, total = others(scene, blob), 0.0
    for rank, neighbour in enumerate(body.neighbours, 1):
        twins = _resembling(around, neighbour.look)
        gaps = [abs(length(each.centre - blob.centre) - neighbour.distance) for _, each in twins]
        total += 10 * min([*gaps, 0.15]) / rank
    return total


def _turn(body: ObjectSignature, blob: Blob) -> float:
    """A box's turn, which is known only to within a half turn. Small ones are noise."""
    (long, short), was = blob.footprint[1], body.look.size
    oblong = long > 1.5 * short and was[0] > 1.5 * was[1] and abs(short - was[1]) < 0.01
    turn = math.remainder(blob.footprint[2] - body.heading, np.pi)
    return turn if oblong and abs(turn) > 0.3 and blob.hidden <= _MAX_HIDDEN else 0.0
