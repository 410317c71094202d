"""The things of a MuJoCo scene, and how far each is from where it started."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from rpent.geometry.vectors import Array, length

MOVED_M = 0.02
TIPPED_RAD = math.radians(45)
_FREE_JOINT = 0
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


class Thing:
    """A loose object, or a jointed part such as a drawer. Motion counts from its present pose."""

    def __init__(self, model: Any, data: Any, name: str, body: int) -> None:
        self.name, self.body = name, body
        self.loose = bool(model.jnt_type[model.body_jntadr[body]] == _FREE_JOINT)
        self.carrier = 0 if self.loose else int(model.body_parentid[body])
        """The body that it may travel with, and not count as moved. 0 is the world."""
        self._data = data
        # An object is followed by its centre of mass, and a part by its outermost corners.
        points = data.xipos[[body]] if self.loose else _corners(model, data, body)
        self._points = (points - data.xpos[body]) @ self._rotation(body)
        self._starts = data.xpos.copy(), data.xmat.reshape(-1, 3, 3).copy()
        self._start = points
        self._up = self._rotation(body)[2].copy()

    @property
    def position(self) -> Array:
        position: Array = self._data.xipos[self.body].copy()
        return position

    def moved_m(self) -> float:
        """Its distance from its start: in the world, or on its carrier if that is less."""
        now = self._points @ self._rotation(self.body).T + self._data.xpos[self.body]
        origin, axes = (each[self.carrier] for each in self._starts)
        turn = axes @ self._rotation(self.carrier).T
        carried = (self._start - origin) @ turn + self._data.xpos[self.carrier]
        return min(max(map(length, now - start)) for start in (self._start, carried))

    def tilt_rad(self) -> float:
        """How far a loose object leans from how it stood."""
        upright = float(self._rotation(self.body)[2] @ self._up) if self.loose else 1.0
        return math.acos(min(1.0, max(-1.0, upright)))

    def _rotation(self, body: int) -> Array:
        rotation: Array = self._data.xmat[body].reshape(3, 3)
        return rotation


def find_things(model: Any, data: Any, roots: Mapping[str, int]) -> dict[int, Thing]:
    """By body: whatever can move of the objects and fixtures whose root bodies these are."""
    things = {}
    for name, root in roots.items():
        for body in np.flatnonzero((model.body_rootid == root) & (model.body_jntnum > 0)).tolist():
            things[body] = Thing(model, data, name if body == root else model.body(body).name, body)
    return things


def touching(model: Any, data: Any) -> list[tuple[int, int, Array]]:
    """Each contact both ways round: the two moving bodies, and the normal towards the second."""
    pairs = model.body_weldid[model.geom_bodyid[data.contact.geom]].tolist()
    contacts = zip(pairs, data.contact.frame[:, :3], strict=True)
    return [each for (a, b), normal in contacts for each in ((a, b, normal), (b, a, -normal))]


def let_ride(model: Any, data: Any, things: Mapping[int, Thing], carriers: Collection[int]) -> None:
    """Make each loose thing that rests on one of the `carriers`, even indirectly, ride on it.

    A thing that then moves together with its carrier does not count as moved.
    """
    resting = [(a, b) for a, b, normal in touching(model, data) if normal[2] > 0.5 and b in things]
    carrying = set(carriers)
    for _ in things:
        for below, above in resting:
            if below in carrying and above not in carrying and things[above].loose:
                things[above].carrier = below
                carrying.add(above)


def _corners(model: Any, data: Any, body: int) -> Array:
    geoms = np.flatnonzero(model.body_weldid[model.geom_bodyid] == body)
    boxes, axes = model.geom_aabb[geoms], data.geom_xmat[geoms].reshape(-1, 3, 3)
    local = boxes[:, None, :3] + _CORNERS * boxes[:, None, 3:]
    corners = (local @ axes.transpose(0, 2, 1) + data.geom_xpos[geoms, None]).reshape(-1, 3)
    outermost: Array = corners[np.unique((corners @ _CORNERS.T).argmax(axis=0))]
    return outermost
