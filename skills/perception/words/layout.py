"""What words of place mean in metres. Sides are as the scene camera sees them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rpent.geometry.vectors import UP, Array, length, vector
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Front, Part
from skills.perception.scene.segmentation import within_outline
from skills.perception.scene.target import Target
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import side_seen_from

# Things whose outlines are farther apart are not next to each other.
_NEXT_TO_M = 0.2
# A load needs this much bare surface around a spot.
_ROOM_M = 0.09
_SIDES = {"left_of": "left", "right_of": "right", "in_front_of": "front", "behind": "back"}
# The shares of a chest's height between which each of its drawers has its handle.
_LEVELS = {"bottom": (0.0, 0.4), "middle": (0.36, 0.66), "top": (0.6, 1.1)}


class Layout:
    """Gives costs in metres: the lower, the better a word fits. Infinity if it does not."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        viewer = scene.space.views[0].frame.cam2world[:3, 2]
        front = vector([*side_seen_from(viewer), 0])
        right = np.cross(UP, front)
        self._ways = {"front": front, "back": -front, "right": right, "left": -right}
        self._ways |= {"top": UP, "bottom": -UP}

    def of_things(self, position: str, things: Sequence[Thing]) -> Array:
        sizes = vector([[*thing.footprint[1], thing.height] for thing in things])
        bulk, heights = sizes.prod(axis=1) ** (1 / 3), sizes[:, 2]
        by_size = {"smallest": bulk, "largest": -bulk, "shortest": heights, "tallest": -heights}
        if position in by_size:
            return vector(2 * by_size[position])
        if position in ("open", "shut"):
            parts = (self._scene.parts(thing) for thing in things)
            opened = [any(isinstance(p, Front) and p.is_open for p in own) for own in parts]
            return np.where(np.equal(opened, position == "open"), 0.0, np.inf)
        return self._of_places(position, vector([thing.position for thing in things]))

    def of_parts(self, position: str, thing: Thing, parts: Sequence[Part]) -> Array:
        """A drawer may hide the others, so its level is told from the height of the whole chest."""
        places = vector([part.position for part in parts])
        if position in ("open", "shut"):
            opened = [isinstance(part, Front) and part.is_open for part in parts]
            return np.where(np.equal(opened, position == "open"), 0.0, np.inf)
        if parts[0].kind == "drawer" and position in _LEVELS:
            shares, (low, high) = (places[:, 2] - thing.bottom) / thing.height, _LEVELS[position]
            ideal = {"bottom": 0, "middle": 0.5, "top": 1}[position]
            costs = np.abs(shares - ideal) * thing.height
            return np.where((low < shares) & (shares < high), costs, np.inf)
        if position in ("largest", "smallest"):
            sizes = vector([np.prod(getattr(part, "size", 0.0)) for part in parts]) ** (1 / 3)
            return sizes if position == "smallest" else -sizes
        if position == "middle":
            return vector(np.linalg.norm(places[:, :2] - thing.footprint[0], axis=1))
        return -places @ self._ways.get(position, np.zeros(3))

    def of_relation(self, kind: str, thing: Thing, landmarks: Sequence[Target]) -> float:
        first = landmarks[0]
        if (other := first.thing) is None:
            return 0.0 if thing.base is None else np.inf
        if kind == "between":
            return _off_middle(thing.centre, first.xyz[:2], landmarks[-1].xyz[:2])
        offset = np.append(thing.centre - other.centre, 0)
        if kind in _SIDES:
            ahead = float(offset @ self._ways[_SIDES[kind]])
            return 2 * length(offset) - ahead if ahead > 0.3 * length(offset) else np.inf
        if kind == "far_from":
            return -length(offset)
        if kind == "under":
            return length(offset) if rests_on(other, thing) or _within(thing, other) else np.inf
        if kind in ("next_to", "at", "to"):
            gap = float(np.linalg.norm(other.plan - thing.centre, axis=1).min())
            return gap if gap - thing.footprint[1][1] / 2 < _NEXT_TO_M else np.inf
        if not rests_on(thing, other):
            return np.inf
        if first.part is not None:
            return length(thing.position - first.part.position) + _sticks_out(thing, other)
        return _sticks_out(thing, other) if kind == "in" else abs(thing.bottom - other.top)

    def free_spot(self, positions: Sequence[str]) -> Array | None:
        """(3,): bare surface with room for a load, among the things or towards a side of them."""
        space = self._scene.space
        places = vector([thing.position for thing in self._scene.things] or [space.table.mean(0)])
        wish = self._middle() + 0.2 * sum(self._ways.get(each, 0 * UP) for each in positions)
        wish[:2] = np.clip(wish, places.min(axis=0) - 0.1, places.max(axis=0) + 0.1)[:2]
        taken = space.cloud.xyz[::10, :2]
        for spot in space.table[np.argsort(np.linalg.norm((space.table - wish)[:, :2], axis=1))]:
            if np.linalg.norm(taken - spot[:2], axis=1).min(initial=1) > _ROOM_M:
                return vector(spot)
        return None

    def _of_places(self, position: str, places: Array) -> Array:
        if position != "middle":
            return -places @ self._ways[position]
        middle = places.mean(axis=0) if len(places) > 2 else self._middle()
        return vector(np.linalg.norm((places - middle)[:, :2], axis=1))

    def _middle(self) -> Array:
        """(3,): where the scene camera's axis meets the surface."""
        space = self._scene.space
        origin, axis = space.views[0].frame.origin, space.views[0].frame.cam2world[:3, 2]
        return vector(origin + axis * (space.table_z(origin) - origin[2]) / min(axis[2], -0.1))


def rests_on(thing: Thing, base: Thing) -> bool:
    """Whether it is on or in the other. Most of a base that is no wider than its load is hidden."""
    under = within_outline(base.footprint[0][None], thing.plan, 0.0)[0]
    inside = _within(thing, base) and thing.footprint[1][0] < base.footprint[1][0]
    over = (under and thing.top > base.top + 0.005) or (inside and base.top > thing.top)
    return thing.base is base or bool(over and base.base is not thing)


def _within(thing: Thing, holder: Thing) -> bool:
    return bool(within_outline(thing.centre[None], holder.plan, 0.0)[0])


def _sticks_out(thing: Thing, holder: Thing) -> float:
    return max(0.0, thing.top - holder.top)


def _off_middle(place: Array, first: Array, second: Array) -> float:
    """How far it is from halfway between two others, if it is nearer to each than they are."""
    apart = length(first - second)
    inside = max(length(place - first), length(place - second)) < 1.1 * apart
    return length(place - (first + second) / 2) if inside else np.inf
