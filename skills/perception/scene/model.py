"""The scene of an episode: its space, and its things with ids that last."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from rpent.geometry.camera import Frame
from rpent.geometry.hull import Hull
from rpent.geometry.neighbours import nearest
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, Mask, length, vector
from skills.perception.scene.cloud import Cloud, one_per_cell
from skills.perception.scene.drawers import with_drawers
from skills.perception.scene.fronts import find_fronts
from skills.perception.scene.hollows import find_hollows
from skills.perception.scene.knobs import knob_of, knobs_on
from skills.perception.scene.occupancy import Box, Occupancy
from skills.perception.scene.part import Front, Hollow, Part
from skills.perception.scene.segmentation import Segment, SetDown, segment, within_outline
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import View

# A knob this near to something larger works that thing.
_KNOB_WITHIN_M = 0.05


class Scene:
    """Things are worked out when they are first asked for after a change."""

    def __init__(self) -> None:
        self.space = Occupancy()
        self._things: list[Thing] | None = None
        self._known: dict[int, Thing] = {}
        """Each id's thing as it was last seen, also if it has gone since."""
        self._set_down: dict[int, SetDown] = {}
        """Where the robot has left things, which tells them from whatever they touch there."""
        self._held: set[int] = set()
        self._parts: dict[int, list[Part]] = {}
        self._described: set[Thing] = set()
        self.changes: list[int] = []
        """The ids of the things whose parts the robot has moved."""
        self._ids = itertools.count(1)
        self._obstacles: Array | None = None

    @classmethod
    def of_one(cls, points: Array) -> Scene:
        """A scene of one thing, whose whole surface (N, 3) was measured without a depth image."""
        scene, count, bottom = cls(), len(points), float(points[:, 2].min())
        none, id = np.zeros((count, 3)), next(scene._ids)
        cloud = Cloud(points, none, none.astype(np.uint8), np.zeros(count), np.full(count, id))
        scene.space.cloud, scene.space.plane = cloud, vector([0, 0, bottom])
        scene._things = [Thing(cloud, scene.space, id=id, bottom=bottom)]
        return scene

    def add(self, frame: Frame, box: Box, carried: Callable[[Array], Mask] | None = None) -> None:
        """`carried` tells which points are of what the robot holds."""
        self.space.add(View(frame), box, carried)
        self._things = self._obstacles = None

    @property
    def things(self) -> list[Thing]:
        """The largest first."""
        if self._things is None:
            self._things = self._find_things()
        return self._things

    def thing(self, id: int) -> Thing | None:
        return next((thing for thing in self.things if thing.id == id), None)

    def thing_at(self, xyz: Array, within: float = 0.012) -> Thing | None:
        nearest = min(self.things, key=lambda thing: thing.distance(xyz), default=None)
        return nearest if nearest is not None and nearest.distance(xyz) < within else None

    def parts(self, thing: Thing) -> list[Part]:
        if thing not in self._described:
            self._described.add(thing)
            if not thing.parts and thing.rim is None:
                thing.parts += knobs_on(thing.cloud.xyz, thing.bottom)
            fronts = find_fronts(thing)
            thing.parts += [*fronts, *with_drawers(thing, fronts, find_hollows(thing))]
            self._number(thing)
        return thing.parts

    def obstacles(self, without: Thing | None = None) -> Array:
        """(N, 3): occupied space, and the unseen space that is taken to be inside things."""
        space = self.space
        if self._obstacles is None:
            points = space.cloud.xyz[one_per_cell(space.cloud.xyz, 0.005)]
            floor = float(space.plane[2] if not len(points) else space.table_z(points).mean())
            hidden = [space.hidden_sides(points, floor)] if len(points) else []
            self._obstacles = np.concatenate([points, *hidden])
        if without is None:
            return self._obstacles
        points = self._obstacles
        near = within_outline(points, without.plan, 0.008) & (points[:, 2] > without.bottom - 0.002)
        rest = space.cloud.xyz[(space.cloud.owners != without.id) & (space.cloud.owners > 0)]
        rest = rest[within_outline(rest, without.plan, 0.008)]
        return np.concatenate([points[~near], rest])

    def set_down(self) -> list[Array]:
        """The outline (N, 3) of each thing that the robot has left. Its hand may hide that yet."""
        return [each.hull.surface(0.01) for each in self._set_down.values()]

    def forget(self, gone: Mask) -> None:
        """Drop some points of the cloud, since what they were of has been moved."""
        self.space.cloud = self.space.cloud[~gone]
        self._things = self._obstacles = None

    def take(self, thing: Thing) -> None:
        """The robot has lifted a thing."""
        gaps = thing.tree.query(self.space.cloud.xyz, distance_upper_bound=0.005)[0]
        owners = self.space.cloud.owners
        self.forget((owners == thing.id) | (np.isfinite(gaps) & (owners == 0)))
        self._set_down.pop(thing.id, None)
        self._held.add(thing.id)

    def leave(self, id: int, points: Array, place: Pose) -> None:
        """The robot has let go of a thing. `points` (N, 3) are from the middle of its underside."""
        self._held.discard(id)
        before, rim, axis = self._known.get(id), None, place.rotation[:, 2]
        if before is not None and before.rim is not None and axis[2] > 0.85:
            middle = place.position + (before.rim.height_at(before.centre) - before.bottom) * axis
            plane = vector([-axis[0], -axis[1], middle @ axis]) / axis[2]
            rim = replace(before.rim, centre=middle[:2], plane=plane)
        hull, cloud = Hull(place.to_world(points)), self.space.cloud
        others = (
            (cloud.owners != id) & (cloud.owners > 0) & (hull.distances(cloud.xyz, 0.03) < 0.03)
        )
        self._set_down[id] = SetDown(hull, rim, KDTree(cloud.xyz[others]))
        self._things = None

    def lose(self, id: int) -> None:
        """A thing has left the hand, and may be anywhere."""
        self._held.discard(id)

    def _find_things(self) -> list[Thing]:
        cloud = self.space.cloud
        segments = segment(self.space, list(self._set_down.values())) if len(cloud) else []
        things = self._with_knobs(segments)
        things.sort(key=lambda thing: -len(thing.cloud))
        for thing in things:
            self._seat(thing, things)
        self._identify(things)
        owners = np.zeros(len(cloud), np.intp)
        for thing in things:
            owners[thing.cloud.owners] = thing.id
        self.space.cloud = replace(cloud, owners=owners)
        self._described.clear()
        return things

    def _with_knobs(self, segments: list[Segment]) -> list[Thing]:
        """Each thing's cloud has its points' indices in place of owners."""
        cloud = replace(self.space.cloud, owners=np.arange(len(self.space.cloud)))
        things = [Thing(cloud[each.indices], self.space, each.rim) for each in segments]
        for thing in list(things):
            points = thing.cloud.xyz
            bottom = max(float(points[:, 2].min()) - 0.01, float(self.space.table_z(points[0])))
            if thing.rim or len(points) > 2500 or not (knob := knob_of(points, bottom)):
                continue
            larger = [
                t
                for t in things
                if t.rim is None and t.footprint[1][1] > 1.3 * thing.footprint[1][0]
            ]
            gaps = [nearest(t.tree, points[::5])[0].min() for t in larger]
            if larger and min(gaps) < _KNOB_WITHIN_M:
                host = larger[int(np.argmin(gaps))]
                things.remove(thing)
                things.remove(host)
                thing = Thing(Cloud.joined([host.cloud, thing.cloud]), self.space, parts=host.parts)
                things.append(thing)
            thing.parts.append(knob)
        return things

    def _seat(self, thing: Thing, things: list[Thing]) -> None:
        """Work out what a thing stands on, from what shows under it and close around it."""
        points = thing.cloud.xyz
        thing.bottom, lowest = float(self.space.table_z(thing.footprint[0])), points[:, 2].min()
        if lowest < thing.bottom + 0.008 + 3 * thing.cloud.error:
            return
        for other in things:
            if other is thing or other.cloud.xyz[:, 2].min() > lowest:
                continue
            if not within_outline(thing.footprint[0][None], other.plan, 0.0)[0]:
                continue
            under = other.cloud[within_outline(other.cloud.xyz, thing.plan, 0.015)]
            under = under.xyz[under.xyz[:, 2] < lowest + 0.006, 2]
            height = float(np.quantile(under, 0.9)) if len(under) > 5 else lowest - 0.005
            if thing.base is None or height > thing.bottom:
                thing.base, thing.bottom = other, min(height, lowest)

    def _identify(self, things: list[Thing]) -> None:
        """A thing keeps the id of the one that was in its place, or that it looks like."""
        ids = [id for id in self._known if id not in self._held]
        costs = vector([[self._unlike(thing, id) for id in ids] for thing in things])
        for row, column in zip(
            *linear_sum_assignment(costs.reshape(len(things), len(ids))), strict=True
        ):
            if costs[row, column] < 2:
                things[row].id = ids[column]
        for thing in things:
            thing.id = thing.id or next(self._ids)
            self._known[thing.id] = thing
        for id, left in list(self._set_down.items()):
            now = next((thing for thing in things if thing.id == id), None)
            if now is not None and (left.hull.distances(now.cloud.xyz, 0.01) < 0.01).mean() < 0.5:
                del self._set_down[id]

    def _unlike(self, thing: Thing, id: int) -> float:
        """Under 1 for the same place, under 2 for the same looks, and else 2."""
        before, some = self._known[id], thing.cloud.xyz[:: 1 + len(thing.cloud) // 150]
        if id in self._set_down:
            there = float((self._set_down[id].hull.distances(some, 0.01) < 0.01).mean())
            back = there
        elif (
            length(before.footprint[0] - thing.footprint[0])
            < before.footprint[1][0] + thing.footprint[1][0]
        ):
            there = float(np.isfinite(before.tree.query(some, distance_upper_bound=0.01)[0]).mean())
            earlier = before.cloud.xyz[:: 1 + len(before.cloud) // 150]
            back = float(
                np.isfinite(thing.tree.query(earlier, distance_upper_bound=0.01)[0]).mean()
            )
        else:
            there = back = 0.0
        if max(there, back) > 0.5 and min(there, back) > 0.15:
            return 1 - (there + back) / 2
        sizes = (np.sort([*each.footprint[1], each.height]) for each in (before, thing))
        colours = (each.cloud.rgb.mean(axis=0) for each in (before, thing))
        difference = length(np.subtract(*sizes)) / 0.07 + length(np.subtract(*colours)) / 150
        return min(2.0, 1 + difference + 0.3 * length(before.footprint[0] - thing.footprint[0]))

    def _number(self, thing: Thing) -> None:
        """A part keeps the id of the nearest earlier one. A drawer may have slid since."""
        earlier = self._parts.setdefault(thing.id, [])
        unmatched = list(earlier)
        for part in thing.parts:
            alike = [(_apart(part, old), old) for old in unmatched if type(old) is type(part)]
            distance, old = min(alike, key=lambda pair: pair[0], default=(np.inf, part))
            if distance < 0.035:
                part.id = old.id
                unmatched.remove(old)
                earlier.remove(old)
            else:
                part.id = next(self._ids)
        earlier += thing.parts

    def hidden_part(self, id: int) -> tuple[Thing, Part] | None:
        """A part that no view shows now, as it was last seen, if its thing is still there."""
        seen = ((t, part) for t in self.things for part in self._parts.get(t.id, ()))
        return next((each for each in seen if each[1].id == id), None)

    def all_parts(self) -> Iterator[tuple[Thing, Part]]:
        return ((thing, part) for thing in self.things for part in self.parts(thing))


def _apart(part: Part, old: Part) -> float:
    offset = part.position - old.position
    if isinstance(old, Front) and isinstance(part, Front):
        if old.kind == part.kind == "door":
            return 0.1 * length(offset)
        offset = offset - (offset @ old.outward) * old.outward
    if isinstance(old, Hollow):
        return 0.0 if old.kind == part.kind == "opening" else length(offset) / 2
    return length(offset)
