"""Boxes around a robot's own links, for telling it from the scene in a depth image."""

from __future__ import annotations

from typing import Any

import numpy as np

from rpent.geometry.vectors import Array

# What is drawn stands out a little from what collides. Fingers work close to other things.
_LINK_MARGIN_M, _FINGER_MARGIN_M = 0.015, 0.003
_FINGER_SIZE_M = 0.04


def link_boxes(model: Any, data: Any, root: str) -> Array:
    """A `Frame.body` with a box for each colliding geom of the body `root` and those it carries."""
    carried = np.arange(model.nbody) == model.body(root).id
    for body in range(1, model.nbody):
        carried[body] |= carried[model.body_parentid[body]]
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    geoms = np.flatnonzero(carried[model.geom_bodyid] & collides)
    rotations = data.geom_xmat[geoms].reshape(-1, 3, 3)
    offsets, halves = model.geom_aabb[geoms, :3], model.geom_aabb[geoms, 3:]
    centres = data.geom_xpos[geoms] + np.einsum("nij,nj->ni", rotations, offsets)
    small = halves.max(axis=1, keepdims=True) < _FINGER_SIZE_M
    halves = halves + np.where(small, _FINGER_MARGIN_M, _LINK_MARGIN_M)
    return np.column_stack([centres, halves, rotations.reshape(-1, 9)])
