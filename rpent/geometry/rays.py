"""Camera rays, by which a camera with no depth locates things."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array, Mask, length, vector


def rays(frame: Frame, pixels: ArrayLike) -> Array:
    """Unit vectors (..., 3) in the world frame, from the camera through pixels (..., 2)."""
    at = vector(pixels)
    image = np.stack([at[..., 1], at[..., 0], np.ones(at.shape[:-1])], axis=-1)
    ways = image @ (frame.cam2world[:3, :3] @ np.linalg.inv(frame.intrinsics)).T
    return vector(ways / np.linalg.norm(ways, axis=-1, keepdims=True))


def on_level(frame: Frame, pixels: ArrayLike, z: float) -> Array:
    """The points (..., 3) at height `z` that pixels (..., 2) show. NaN where they show none."""
    ways = rays(frame, pixels)
    climb, drop = ways[..., 2:], z - frame.origin[2]
    return vector(frame.origin + ways * drop / np.where(climb * drop > 1e-9, climb, np.nan))


def crossing(start: Array, way: Array, other_start: Array, other_way: Array) -> tuple[Array, float]:
    """The point (3,) where two rays come closest, and the gap that is left between them there."""
    along = np.linalg.lstsq(np.column_stack([way, -other_way]), other_start - start, rcond=None)[0]
    one, other = start + max(along[0], 0) * way, other_start + max(along[1], 0) * other_way
    return vector((one + other) / 2), length(one - other)


def meet_boxes(start: Array, ways: Array, boxes: Array) -> Mask:
    """Which rays (N, 3) enter one of the boxes (M, 15), given as in `Frame.body`.

    A box around `start` itself does not count.
    """
    met = np.zeros(len(ways), bool)
    for box in boxes:
        rotation = box[6:].reshape(3, 3)
        inside, along = (start - box[:3]) @ rotation, ways @ rotation
        walls = (np.array([-box[3:6], box[3:6]])[:, None] - inside) / np.where(along, along, 1e-12)
        enters, leaves = walls.min(axis=0).max(axis=1), walls.max(axis=0).min(axis=1)
        met |= (enters > 0) & (enters < leaves)
    return met
