"""Boxes around a robot's own links, for telling it from the scene in a depth image."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector

_MARGIN_M = 0.004
# A body this tall is a pedestal. One box around its wide feet would include part of the table.
_STAND_M = 0.5
# mjGEOM_MESH. Importing MuJoCo here would fix its graphics backend before one is chosen.
_MESH = 7
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


def link_boxes(model: Any, data: Any, root: str) -> Array:
    """A `Frame.body` with a box for the body `root` and for each body that it carries."""
    bodies, offsets, halves = _local_boxes(model, root)
    rotations = data.xmat[bodies].reshape(-1, 3, 3)
    centres = data.xpos[bodies] + np.einsum("nij,nj->ni", rotations, offsets)
    return np.column_stack([centres, halves, rotations.reshape(-1, 9)])


def box_around(corners: Array, frame: Pose) -> Array:
    """A row of `Frame.body` for points (N, 3) that are given in `frame`."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    centre, halves = frame.to_world((low + high) / 2), (high - low) / 2 + _MARGIN_M
    return vector([*centre, *halves, *frame.rotation.flat])


def mesh_vertices(model: Any, geom: int) -> Array:
    """(N, 3), in the geom's frame."""
    mesh = model.geom_dataid[geom]
    return vector(model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]])


@functools.lru_cache(maxsize=2)
def _local_boxes(model: Any, root: str) -> tuple[list[int], Array, Array]:
    """The body of each box, and the box's centre and half sizes in that body's frame."""
    carried = {model.body(root).id}
    bodies, bounds = [], []
    for body in range(1, model.nbody):
        if body in carried or model.body_parentid[body] in carried:
            carried.add(body)
            if len(geoms := np.flatnonzero(model.geom_bodyid == body)):
                points = np.concatenate([geom_outline(model, geom) for geom in geoms.tolist()])
                boxes = _bounds(points)
                bodies += [body] * len(boxes)
                bounds += boxes
    low, high = vector(bounds).transpose(1, 0, 2)
    return bodies, (low + high) / 2, (high - low) / 2 + _MARGIN_M


def _bounds(points: Array) -> list[tuple[Array, Array]]:
    """The corners of a box around points (N, 3), or of one around each half of a tall stand."""
    low, high = points.min(axis=0), points.max(axis=0)
    if high[2] - low[2] < _STAND_M:
        return [(low, high)]
    middle = (low[2] + high[2]) / 2
    halves = points[points[:, 2] < middle], points[points[:, 2] >= middle]
    halves_met = [np.vstack([half, [*half[0, :2], middle]]) for half in halves]
    return [(half.min(axis=0), half.max(axis=0)) for half in halves_met]


def geom_outline(model: Any, geom: int) -> Array:
    """Points (N, 3) that bound a geom, in its body's frame."""
    points = model.geom_aabb[geom, :3] + _CORNERS * model.geom_aabb[geom, 3:]
    if model.geom_type[geom] == _MESH:
        points = mesh_vertices(model, geom)
    w, *xyz = model.geom_quat[geom]
    return Pose.from_quat(model.geom_pos[geom], [*xyz, w]).to_world(points)
