"""Everything that is kept of an anchor in order to find it again without a model."""

from __future__ import annotations

from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from rpent.arguments import Xyz
from rpent.geometry.vectors import Array, length
from skills.flash.appearance import Appearance, StoredModel, appearance_of
from skills.flash.patch import Patch
from skills.perception.blob import Blob
from skills.perception.survey import Survey

MAX_OBJECT_M = 0.3
"""Anything longer is furniture, whose outline depends too much on what touches or hides it."""
_NEIGHBOURS = 3
_MIN_NEIGHBOUR_PIXELS = 150


class Neighbour(StoredModel):
    """A nearby object's appearance and distance in metres, to tell look-alikes apart."""

    look: Appearance
    distance: float
    """The distance between the two, seen from above."""


class ObjectSignature(StoredModel):
    """An object's appearance and heading, and its distances to its neighbours."""

    look: Appearance
    position: Xyz
    heading: float
    support: float
    neighbours: list[Neighbour] = Field(default_factory=list)


class Signature(StoredModel):
    """An anchor's recorded position and appearance, by which it is recognised."""

    kind: Literal["object", "spot"]
    """An object is found as a whole. A spot is a place on something, found by its patch."""
    position: Xyz
    body: ObjectSignature | None = None
    """The object, or what the spot is on."""
    patch: str | None = None

    @field_validator("patch")
    @classmethod
    def _decodes(cls, patch: str | None) -> str | None:
        if patch is not None:
            Patch.decode(patch)
        return patch


def object_signature(scene: Survey, blob: Blob) -> Signature:
    patch = Patch.around(scene.frame, blob.indices, blob.position)
    return Signature(
        kind="object" if blob.footprint[1][0] < MAX_OBJECT_M or patch is None else "spot",
        position=blob.position.round(4).tolist(),
        body=_body(scene, blob),
        patch=patch.encode() if patch else None,
    )


def spot_signature(scene: Survey, xyz: Array) -> Signature | None:
    """The signature of a place on something. None on the bare work surface."""
    gaps = [float(np.linalg.norm(blob.points - xyz, axis=1).min()) for blob in scene.blobs]
    if not gaps or min(gaps) > 0.05 or (min(gaps) > 0.004 and _on_surface(scene, xyz)):
        return None
    # Prefer the larger host: a stove is easier to recognise than its burner.
    hosts = [blob for blob, gap in zip(scene.blobs, gaps, strict=True) if gap == min(gaps)]
    hosts.sort(key=lambda blob: len(blob.indices))
    host = next((blob for blob in hosts if blob.height > 0.015), hosts[-1])
    patch = Patch.around(scene.frame, host.indices, xyz)
    if patch is None:
        return None
    position = xyz.round(4).tolist()
    return Signature(kind="spot", position=position, body=_body(scene, host), patch=patch.encode())


def others(scene: Survey, blob: Blob) -> list[Blob]:
    """The blobs that can be `blob`'s neighbours: not specks, and not parts of it."""
    return [
        other
        for other in scene.blobs
        if len(other.indices) >= _MIN_NEIGHBOUR_PIXELS
        and blob.indices[0] not in other.indices
        and other.indices[0] not in blob.indices
    ]


def _on_surface(scene: Survey, xyz: Array) -> bool:
    return bool(xyz[2] < scene.surface_height(xyz[:2]) + 0.004)


def _body(scene: Survey, blob: Blob) -> ObjectSignature:
    around = [
        Neighbour(look=appearance_of(other), distance=round(length(other.centre - blob.centre), 4))
        for other in others(scene, blob)
        if other.footprint[1][0] < MAX_OBJECT_M
    ]
    return ObjectSignature(
        look=appearance_of(blob),
        position=blob.position.round(4).tolist(),
        heading=round(blob.footprint[2], 4),
        support=round(blob.support, 4),
        neighbours=sorted(around, key=lambda each: each.distance)[:_NEIGHBOURS],
    )
