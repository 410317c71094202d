"""Tells bowls, mugs and plates from whatever they touch or stand on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from rpent.geometry.clusters import Indices
from rpent.geometry.vectors import Array
from skills.perception.blob import Blob

HANDLE_M = 0.055
"""A mug's handle sticks out by less than this."""
# Neighbouring pixels are on one surface if they are nearer than this share of their depth.
_SMOOTH = 0.005
_MIN_PIXELS = 400
_MAX_SIDE_M = 0.23
_MIN_PIXELS_BENEATH = 15
# Things that touch meet along fewer pixels than this.
_NECK_PIXELS = 24
# What stands this far above a rim is part of something else.
_PROUD_M = 0.003


def vessels_in(group: Blob) -> Iterator[Blob]:
    """The round, hollow things in a group of things that touch."""
    for indices in _surfaces(group):
        surface = replace(group, indices=indices)
        if whole := _vessel(surface, group):
            yield whole
        else:
            yield from filter(None, (_vessel(lobe, group) for lobe in _lobes(surface)))


def seated(blob: Blob, scene: Array) -> Blob:
    """A vessel's support is the top of those points (N, 3) that show beneath it, if any do."""
    bottom = blob.points[:, 2].min()
    if bottom < blob.support + 0.015 or blob.rim is None or not blob.rim.round:
        return blob
    lower = scene[(scene[:, 2] < bottom) & (scene[:, 2] > blob.support)]
    beneath = lower[np.linalg.norm(lower[:, :2] - blob.centre, axis=1) < 0.9 * blob.rim.radius, 2]
    if len(beneath) < _MIN_PIXELS_BENEATH:
        return blob
    return replace(blob, support=float(np.quantile(beneath, 0.9)))


def _vessel(piece: Blob, group: Blob) -> Blob | None:
    """The whole of the vessel that `piece` shows, if it shows one."""
    if np.ptp(piece.points[:, :2], axis=0).max() > _MAX_SIDE_M:
        return None
    rim = piece.rim
    if rim is None or not rim.round:
        return None
    # The rim cuts the inside off from the rest, in the image.
    places, heights = group.points[:, :2], group.points[:, 2]
    reach = np.linalg.norm(places - rim.centre, axis=1)
    own = reach < rim.radius
    own &= (heights > piece.points[:, 2].min()) & (heights < piece.top)
    own |= np.isin(group.indices, piece.indices, assume_unique=True)
    own &= heights < places @ rim.plane[:2] + rim.plane[2] + _PROUD_M
    if piece.radius > rim.radius + HANDLE_M:
        own &= reach < rim.radius + _PROUD_M
    return replace(piece, indices=group.indices[own])


def _lobes(blob: Blob) -> list[Blob]:
    """A blob, split where its outline narrows. Empty if it does not."""
    rows, cols = (blob.pixels - blob.pixels.min(axis=0) + 1).T
    mask = np.zeros((rows.max() + 2, cols.max() + 2), bool)
    mask[rows, cols] = True
    cores, count = ndimage.label(ndimage.distance_transform_edt(mask) > _NECK_PIXELS / 2)
    if count < 2:
        return []
    gaps, nearest = ndimage.distance_transform_edt(cores == 0, return_indices=True)
    labels = np.where(gaps <= _NECK_PIXELS / 2 + 2, cores[tuple(nearest)], 0)[rows, cols]
    large = np.flatnonzero(np.bincount(labels) >= _MIN_PIXELS)
    return [replace(blob, indices=blob.indices[labels == label]) for label in large if label]


def _surfaces(blob: Blob) -> list[Indices]:
    """A blob's pixels, split at each jump in depth. Small pieces are left out."""
    assert blob.frame.depth is not None
    rows, cols = (blob.pixels - blob.pixels.min(axis=0)).T
    depth = np.full((rows.max() + 1, cols.max() + 1), np.nan)
    depth[rows, cols] = blob.frame.depth.flat[blob.indices]
    # Pixels take the even places of this grid, and the links between them the odd ones.
    grid = np.zeros(2 * np.array(depth.shape) - 1, bool)
    grid[2 * rows, 2 * cols] = True
    grid[1::2, ::2] = np.abs(np.diff(depth, axis=0)) < _SMOOTH * depth[1:]
    grid[::2, 1::2] = np.abs(np.diff(depth, axis=1)) < _SMOOTH * depth[:, 1:]
    labels = np.asarray(ndimage.label(grid)[0])[2 * rows, 2 * cols]
    large = np.flatnonzero(np.bincount(labels) >= _MIN_PIXELS)
    return [blob.indices[labels == label] for label in large]
