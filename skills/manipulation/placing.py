"""Sets a load down: find how it fits, carry it there, let go, withdraw, and see where it lies."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from rpent.errors import Refused
from rpent.geometry.fits import directions
from rpent.geometry.hull import Hull
from rpent.geometry.pose import Pose, turn_between
from rpent.geometry.vectors import UP, Array, length, unit, vector
from skills.manipulation.inspecting import look_from_above, look_from_side, wrist_camera
from skills.manipulation.placements import Fitting
from skills.manipulation.sites import NotSeen, Relation, Site, at_spot, find_site
from skills.manipulation.withdrawal import came_along, way_out
from skills.motion.arm import Arm
from skills.motion.collision import LOAD, Blocked, least
from skills.motion.load import UNKNOWN, Load, Shape
from skills.motion.planner import TIGHT_M, Leg, Planner, Route, named, run
from skills.motion.route import attempt, leg
from skills.motion.servo import Servo
from skills.perception.scene.fronts import facings
from skills.perception.scene.model import Scene
from skills.perception.scene.registration import register
from skills.perception.scene.segmentation import within_outline
from skills.perception.scene.senses import look
from skills.perception.scene.target import Target

_ENTER = Servo(tolerance=0.003, turn_tolerance=0.04, lead=0.03, touches=2.5, brakes=False)
_SET_DOWN = Servo(tolerance=0.002, turn_tolerance=0.1, lead=0.012, touches=1, brakes=False)
# The load is brought this near to where it should rest, and then lowered until it touches.
_HOVER_M, _PAST_M = 0.008, 0.004
_ROUTES = 10
_BRUSH_M = 0.008
# To get under an overhang, the last move may begin this far to one side.
_UNDER_M = 0.08
_PLACED_WITHIN_M = 0.03


@dataclass(eq=False)
class Destination:
    """What was pointed at, and how a load is to relate to it."""

    scene: Scene
    target: Target
    relation: Relation | None
    viewer: Array
    """The direction in which the scene camera looks."""
    spot: bool = False
    """Whether the target's very place is meant, whatever is there."""

    def site(self) -> Site:
        if self.spot:
            return at_spot(self.scene, self.target.xyz)
        self.target = self.target.again(self.scene)
        return find_site(self.scene, self.target, self.relation, self.viewer)

    def inspected(self, arm: Arm) -> Site:
        """The site, after a closer look if it needs one and has not had it."""
        looked: set[tuple[int, ...]] = arm.context.episode.scratch.setdefault("inspected", set())
        thing = self.target.thing
        key = (thing.id if thing else 0, len(self.scene.changes))
        if thing is None or self.spot or key in looked or wrist_camera(arm) is None:
            return self.site()
        looked.add(key)
        try:
            site = self.site()
        except NotSeen:
            site = None
        if site is None or (site.hollow is None and self._may_be_a_shelf()):
            site = self._search(arm)
        elif site.entrance is not None and site.hollow is not None:
            middle = site.wish + site.hollow.size[2] / 3 * UP
            look_from_side(arm, middle, 0.3, site.entrance)
        elif site.in_doubt:
            xy = site.wish[:2] if site.thing else thing.footprint[0]
            size = float(site.hollow.size[0]) if site.hollow else 0.25
            look_from_above(arm, np.append(xy, thing.top), max(size, 0.2))
        return self.site()

    def _may_be_a_shelf(self) -> bool:
        """Whether the pixel was on a level surface with the thing's own top above it."""
        thing, xyz = self.target.thing, self.target.xyz
        assert thing is not None
        over = thing.cloud[np.linalg.norm(thing.cloud.xyz[:, :2] - xyz[:2], axis=1) < 0.02]
        level = over.xyz[over.normals[:, 2] > 0.9, 2]
        return self.target.exact and bool(
            (np.abs(level - xyz[2]) < 0.006).any() and (level > xyz[2] + 0.04).any()
        )

    def _search(self, arm: Arm) -> Site | None:
        """Look at the thing from above, or into the sides that no camera has seen closed."""
        thing = self.target.thing
        assert thing is not None
        middle, cloud = (
            np.append(thing.footprint[0], thing.bottom + 0.4 * thing.height),
            thing.cloud,
        )
        roofed = (cloud.normals[cloud.xyz[:, 2] > thing.top - 0.01, 2] > 0.9).sum() > 400
        sides = list(facings(thing))[:4] * bool(roofed)
        # The side that faces the rest of the scene, and shows least wall, is likeliest to be open.
        others = np.mean([arm.pose.position, *(t.position for t in self.scene.things)], axis=0)
        sides.sort(
            key=lambda side: (cloud.normals @ side > 0.9).mean() - side @ unit(others - middle)
        )
        for side in sides[:2] or [None]:
            if side is None:
                look_from_above(arm, np.append(middle[:2], thing.top), float(thing.footprint[1][0]))
            else:
                depth = float(
                    np.quantile(
                        (cloud.xyz[cloud.xyz[:, 2] > thing.top - 0.01] - middle) @ side, 0.9
                    )
                )
                look_from_side(arm, middle + max(depth - 0.06, 0) * side, 0.3, side)
            try:
                if (site := self.site()).hollow is not None:
                    return site
            except NotSeen:
                continue
        return None


def way_in(hands: Array, site: Site, shape: Shape) -> Array:
    """The hand's frames (N, 4, 4) from which it moves straight to these."""
    doors = hands.copy()
    if site.hollow is None or site.entrance is None:
        doors[:, 2, 3] += 0.04
    else:
        depth = (site.places @ site.entrance[:2]).max() - site.wish @ site.entrance
        doors[:, :3, 3] += (depth + 0.8 * shape.hull.radius) * site.entrance
    return doors


@dataclass(frozen=True, eq=False)
class Plan:
    """A way to set a load down."""

    route: Route
    release: Pose
    """Of the hand."""
    rest: Pose
    """Of the load's shape."""
    door: Pose


class Place:
    """One call. `rotation` fixes the hand's, and `entry` its last straight move."""

    def __init__(
        self,
        arm: Arm,
        destination: Destination,
        rotation: Array | None = None,
        entry: Array | None = None,
    ) -> None:
        self._arm, self._destination, self._scene = arm, destination, destination.scene
        self._rotation, self._entry = rotation, entry
        self._load: Load = arm.hand.load or UNKNOWN
        self._report: dict[str, Any] = {"placed": False}

    def run(self) -> dict[str, Any]:
        """Raises `Refused`, having moved nothing, if it can tell that it will fail."""
        outcome = attempt(self._legs)
        if outcome["stop_reason"] == "task_solved":
            self._report["placed"] = None
        arm = self._arm
        return outcome | self._report | {"released": bool(arm.hand.opening), "holding": arm.holding}

    def _legs(self) -> dict[str, Any]:
        arm = self._arm
        site = self._destination.inspected(arm)
        self._report["target_xyz"] = site.wish
        if site.entrance is not None or self._destination.relation:
            self._report["relation"] = self._destination.relation or "in"
        plan = self._plan(site)
        if (
            isinstance(plan, Blocked)
            and site.entrance is None
            and self._rotation is None
            and wrist_camera(arm)
        ):
            thing = site.thing or site.beside
            if look_from_above(
                arm, np.append(site.wish[:2], thing.top if thing else site.wish[2]), 0.3
            ):
                plan = self._plan(site := self._destination.site())
        if isinstance(plan, Blocked):
            if not arm.context.moved:
                raise Refused(f"The load cannot be set down there. {plan} Nothing moved.")
            return {"stop_reason": "blocked", "blocked_by": plan.report()}
        self._report["target_xyz"] = (
            np.append(plan.rest.to_world(self._middle)[:2], site.wish[2])
            if not self._destination.spot
            else site.wish
        )
        run(arm, plan.route)
        if not arm.holding:
            return {"stop_reason": "dropped"}
        self._lower(plan, site)
        lay = arm.pose.carrying(self._load.place)
        self._let_go(plan, lay)
        placed = self._check(plan, site, lay)
        self._report["placed"] = placed
        return {"stop_reason": "misplaced" if placed is False else "reached"}

    @property
    def _middle(self) -> Array:
        return vector([0, 0, self._load.known_shape.hull.high[2] / 2])

    def _plan(self, site: Site) -> Plan | Blocked:
        arm, planner = self._arm, Planner.now(self._arm)
        blocked = Blocked(LOAD, site.wish, "It does not fit there, or there is no free spot.")
        for rests, hands, costs in self._candidates(site, planner):
            fit, strain = planner.screen(hands)
            turns = vector(
                [length(turn_between(arm.pose.rotation, hand[:3, :3])) for hand in hands]
            )
            costs = costs + 0.04 * strain + 0.004 * turns
            if not fit.any() and blocked.reason:
                blocked = Blocked(
                    "arm", reason="No way to set it down there is within the arm's reach."
                )
            tried: list[Array] = []
            for index in np.flatnonzero(fit)[np.argsort(costs[fit])]:
                if any(np.abs(hands[index] - other).max() < 0.012 for other in tried):
                    continue
                tried.append(hands[index])
                found = self._route(
                    planner, site, Pose.from_matrix(hands[index]), Pose.from_matrix(rests[index])
                )
                if isinstance(found, Plan):
                    return found
                blocked = found if blocked.reason else blocked
                if len(tried) == _ROUTES:
                    break
        return named(arm, blocked)

    def _candidates(self, site: Site, planner: Planner) -> Iterator[tuple[Array, Array, Array]]:
        """Batches of the shape's frames, the hand's frames and their costs."""
        arm, load = self._arm, self._load
        shape, widths = load.known_shape, vector([arm.state.opening])
        if self._entry is not None and self._rotation is not None:
            hand = Pose(site.wish - self._rotation @ load.foot + 0.003 * UP, self._rotation)
            yield hand.carrying(load.place).matrix[None], hand.matrix[None], np.zeros(1)
            return
        fitting = Fitting(shape, site, planner.around)
        # A load that has swung in the fingers swings back as it is set down.
        for place in filter(None, (load.sag, load.place)):
            rotations = None
            if self._rotation is not None:
                rotations = [(self._rotation @ place.rotation, 0.0)]
            placements = fitting.placements(rotations)
            if rotations is None and site.hollow is None and site.normal[2] > 0.99:
                level = Pose(np.zeros(3), arm.pose.rotation @ place.rotation)
                yaw = np.arctan2(level.rotation[1, 0], level.rotation[0, 0])
                upright = vector(
                    [[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]]
                )
                kept = fitting.placements([(upright, -0.004)])
                placements = replace(
                    placements,
                    frames=np.concatenate([kept.frames, placements.frames]),
                    costs=np.concatenate([kept.costs, placements.costs]),
                )
            grips = place.inverse.matrix[None]
            which, _, hands, costs = fitting.with_hands(
                placements, grips, widths, np.zeros(1), planner.shapes
            )
            for first in range(0, min(len(hands), 300), 100):
                some = slice(first, first + 100)
                yield placements.frames[which[some]], hands[some], costs[some]

    def _route(self, planner: Planner, site: Site, release: Pose, rest: Pose) -> Plan | Blocked:
        load = self._load
        lowest = release.to_world(load.hull.vertices)[:, 2].min()
        floor = rest.to_world(load.known_shape.hull.vertices)[:, 2].min()
        hover = release.moved((_HOVER_M + max(0.0, floor - lowest)) * UP)
        if self._entry is not None:
            doors = [release.moved(-self._entry)]
            hover = release
        elif site.entrance is not None:
            outside = (site.places @ site.entrance[:2]).max() + 0.025
            depth = outside - (hover.to_world(load.hull.vertices) @ site.entrance).min()
            hover = release.moved(min(_HOVER_M, self._headroom(site, rest) / 2) * UP)
            doors = [hover.moved(depth * site.entrance)]
        else:
            rim = site.wish[2] + site.hollow.size[2] if site.hollow else floor
            doors = [hover.moved((max(0.0, rim - floor) + 0.025) * UP), hover.moved(0.02 * UP)]
            sideways = directions(site.heading + np.arange(4) * np.pi / 2)
            rise = doors[0].position[2] - hover.position[2]
            asides = (0.25 * rise, 0.5 * rise, _UNDER_M)
            doors += [doors[0].moved([*aside * way, 0]) for aside in asides for way in sideways]
        planners = [planner]
        if site.hollow is not None and site.entrance is None:
            # A load may brush a container's wall, which then guides it in.
            hull = load.hull
            slim = Hull(hull.centre + (hull.vertices - hull.centre) * (1 - _BRUSH_M / hull.radius))
            planners.append(Planner(planner.arm, planner.around, planner.opening, slim))
        inward, found = [Leg("descend", hover, _ENTER, TIGHT_M)], None
        routes = 0
        for each, door in itertools.product(planners, doors):
            if blocked := each.sweep(door, inward) or planner.at(door):
                found = found or blocked
            elif isinstance(there := planner.route(door), Blocked):
                found, routes = there, routes + 1
                if routes == 2:
                    break
            elif isinstance(last := each.follow(inward, there), Blocked):
                return last
            else:
                return Plan(replace(last, legs=[*there.legs, *last.legs]), release, rest, door)
        assert found is not None
        return found

    def _headroom(self, site: Site, rest: Pose) -> float:
        assert site.hollow is not None
        top = rest.to_world(self._load.known_shape.hull.vertices)[:, 2].max()
        return float(site.wish[2] + site.hollow.size[2] - top)

    def _lower(self, plan: Plan, site: Site) -> None:
        """Go down until the load touches, or the hand has no more room."""
        arm, planner = self._arm, Planner.now(self._arm)
        unseen = site.hollow is not None and not site.hollow.floor_seen
        goal = plan.release
        for past in (0.015 if unseen else _PAST_M, _PAST_M / 2):
            lower = plan.release.moved(-past * UP)
            if (
                least(
                    planner.around.of_hand(planner.shapes, lower.matrix[None], arm.state.opening)
                )[0]
                > TIGHT_M
            ):
                goal = lower
                break
        leg(arm, "set down", goal, _SET_DOWN, within=np.inf)

    def _let_go(self, plan: Plan, lay: Pose) -> None:
        arm, shape = self._arm, self._load.known_shape
        way = way_out(arm, lay.to_world(shape.points), plan.door.position - arm.pose.position)
        arm.context.caller.status = "release"
        lowest = lay.to_world(shape.hull.vertices)[:, 2].min()
        self._report["drop_m"] = max(0.0, float(lowest - self._floor(plan)))
        arm.grip(way.opening)
        arm.hand.let_go = None
        self._scene.leave(shape.id, shape.points, plan.rest)
        for each in way.legs:
            leg(arm, each.phase, each.goal, each.servo, within=np.inf)

    def _floor(self, plan: Plan) -> float:
        """Where the load's lowest point will rest."""
        corners, space = plan.rest.to_world(self._load.known_shape.hull.vertices), self._scene.space
        floor = float(corners[:, 2].min())
        if self._destination.spot and space.free(plan.rest.position[None] - 0.015 * UP)[0]:
            # The spot is in mid-air.
            points = space.cloud.xyz[space.cloud.xyz[:, 2] < floor]
            under = points[within_outline(points, corners, -0.004), 2]
            return float(under.max(initial=space.table_z(plan.rest.position)))
        return floor

    def _check(self, plan: Plan, site: Site, lay: Pose) -> bool | None:
        """Whether the load is seen where it was sent. None if no camera can see that place."""
        arm, shape = self._arm, self._load.known_shape
        arm.grip(None, steps=4)
        expected = plan.rest.to_world(shape.points)
        views = look(arm.context)
        if sum(sum(view.compare(expected)).sum() for view in views) < 0.25 * len(
            expected
        ) and wrist_camera(arm):
            views += look(arm.context, [str(arm.info.camera)])
        if came_along(arm, expected):
            return False
        thing = (
            self._scene.thing(shape.id)
            if shape.id
            else self._scene.thing_at(plan.rest.to_world(self._middle), 0.05)
        )
        if thing is None:
            gone = np.any([view.compare(expected)[0] for view in views], axis=0)
            return False if gone.mean() > 0.3 else None
        found, miss = register(KDTree(shape.points), thing.cloud.xyz, plan.rest, 0.05)
        middle = (
            found.to_world(self._middle)
            if miss < 0.008
            else np.append(thing.footprint[0], (thing.top + thing.bottom) / 2)
        )
        self._report["rests_at"], wanted = middle, plan.rest.to_world(self._middle)
        if miss < 0.008:
            self._scene.leave(shape.id, shape.points, found)
        if site.hollow is not None and site.thing is not None and site.thing.rim is None:
            down = middle[2] < wanted[2] + _PLACED_WITHIN_M
            return bool(down and site.hollow.holds(np.append(middle[:2], site.wish[2]), 0.01))
        upright = miss > 0.008 or found.rotation[:, 2] @ plan.rest.rotation[:, 2] > 0.7
        sent = site.wish if self._destination.spot else plan.rest.position
        return bool(
            length((middle - wanted)[:2]) < _PLACED_WITHIN_M
            and abs(middle[2] - wanted[2]) < _PLACED_WITHIN_M
            and upright
            and abs(sent[2] - plan.rest.position[2]) < 0.06
        )
