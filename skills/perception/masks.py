"""Measures the object that a model has marked in an image."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rpent.geometry.clusters import clusters
from rpent.geometry.vectors import Mask
from skills.models.sam import Match
from skills.perception.blob import Blob
from skills.perception.survey import Survey
from skills.perception.vessels import seated

_CELL_M = 0.006
_MIN_PIXELS = 10
# A mask with less than this share of its depth above the work surface is of that surface.
_MIN_RAISED = 0.25
# A mask's edge spills onto what lies behind. Those pieces are small beside the object.
_MIN_PIECE = 0.15
_MAX_SOLID_M = 0.2
_AGREEMENT = 0.9


def is_furniture(blob: Blob) -> bool:
    """Whether a pixel on it means a part, like a handle or a burner, more likely than the whole."""
    return blob.rim is None and blob.footprint[1][0] > _MAX_SOLID_M


def overlap(one: Mask, other: Mask) -> float:
    """Intersection over union."""
    return float((one & other).sum() / (one | other).sum())


def meant(scene: Survey, pixel: list[int], readings: Sequence[Match]) -> Match:
    """Which of SAM's readings of a click is the object.

    Its favourite is often a label or a lid, so a reading that depth bears out comes first.
    """
    blob = scene.blob_at(pixel) if scene.shows(pixel) else None
    if blob is None or is_furniture(blob):
        return readings[0]
    whole = (match for match in readings if overlap(match.mask, blob.mask) > _AGREEMENT)
    return next(whole, readings[0])


def blob_in(scene: Survey, mask: Mask) -> Blob | None:
    """None if the mask shows the bare surface, the robot, or something outside the workspace."""
    marked = mask.ravel()[scene.raised]
    pieces = clusters(scene.obstacles[marked], _CELL_M, _MIN_PIXELS)
    if not pieces or marked.sum() < _MIN_RAISED * (mask & scene.frame.valid).sum():
        return None
    least = _MIN_PIECE * max(map(len, pieces))
    kept = np.sort(np.concatenate([piece for piece in pieces if len(piece) >= least]))
    indices, points = scene.raised[marked][kept], scene.obstacles[marked][kept]
    # It stands on whatever the things that hold most of it stand on.
    holders = [blob for blob in scene.blobs if np.isin(indices, blob.indices).mean() > 0.8]
    surface = scene.surface_height(points[:, :2].mean(axis=0))
    support = max((blob.support for blob in holders), default=surface)
    return seated(Blob(scene.frame, indices, support), scene.obstacles)
