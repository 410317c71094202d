"""Tells bowls, mugs and plates from whatever they touch or stand on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from rpent.geometry.clusters import Indices
from rpent.geometry.vectors import Array
from skills.perception.blob import Blob

# Neighbouring pixels are on one surface if they are nearer than this share of their depth.
_SMOOTH = 0.005
_MIN_PIXELS = 400
_MAX_SIDE_M = 0.2
_MIN_PIXELS_BENEATH = 15


def vessels_in(group: Blob) -> Iterator[Blob]:
    """The round, hollow things in a group of things that touch."""
    for indices in _surfaces(group):
        piece = Blob(group.frame, indices, group.support)
        if np.ptp(piece.points[:, :2], axis=0).max() > _MAX_SIDE_M:
            continue
        if piece.rim is None or not piece.rim.round:
            continue
        # The rim cuts the inside off from the rest, in the image.
        heights = group.points[:, 2]
        inside = np.linalg.norm(group.points[:, :2] - piece.centre, axis=1) < piece.rim.radius
        inside &= (heights > piece.points[:, 2].min()) & (heights < piece.top)
        yield replace(piece, indices=np.union1d(indices, group.indices[inside]))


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
