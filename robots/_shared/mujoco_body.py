"""Boxes around a robot's own links, for telling it from the scene in a depth image."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector

_MARGIN_M = 0.004
# mjGEOM_MESH. Importing MuJoCo here would fix its graphics backend before one is chosen.
_MESH = 7
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


def link_boxes(model: Any, data: Any, root: str) -> Array:
    """A `Frame.body` with a box for the body `root` and for each body that it carries."""
    bodies, offsets, halves = _local_boxes(model, root)
    rotations = data.xmat[bodies].reshape(-1, 3, 3)
    centres = data.xpos[bodies] + np.einsum("nij,nj->ni", rotations, offsets)
    return np.column_stack([centres, halves, rotations.reshape(-1, 9)])


@functools.lru_cache(maxsize=2)
def _local_boxes(model: Any, root: str) -> tuple[list[int], Array, Array]:
    """The bodies that have a shape, and each one's centre and half sizes in its own frame."""
    carried = {model.body(root).id}
    bodies, bounds = [], []
    for body in range(1, model.nbody):
        if body in carried or model.body_parentid[body] in carried:
            carried.add(body)
            if len(geoms := np.flatnonzero(model.geom_bodyid == body)):
                points = np.concatenate([_outline(model, geom) for geom in geoms.tolist()])
                bodies.append(body)
                bounds.append([points.min(axis=0), points.max(axis=0)])
    low, high = vector(bounds).transpose(1, 0, 2)
    return bodies, (low + high) / 2, (high - low) / 2 + _MARGIN_M


def _outline(model: Any, geom: int) -> Array:
    """Points (N, 3) that bound a geom, in its body's frame."""
    points = model.geom_aabb[geom, :3] + _CORNERS * model.geom_aabb[geom, 3:]
    if model.geom_type[geom] == _MESH:
        mesh = model.geom_dataid[geom]
        points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    w, *xyz = model.geom_quat[geom]
    return Pose.from_quat(model.geom_pos[geom], [*xyz, w]).to_world(vector(points))
