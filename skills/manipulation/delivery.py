"""Plans how a held load gets to a site: how it will rest, and the hand's way there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rpent.geometry.fits import directions
from rpent.geometry.hull import Hull
from rpent.geometry.pose import Pose, turn_between, turned, yaw_of
from rpent.geometry.vectors import UP, Array, length, vector
from skills.manipulation.placements import Fitting
from skills.manipulation.sites import Site
from skills.motion.arm import Arm
from skills.motion.collision import LOAD, Blocked, Surroundings
from skills.motion.load import Load, Shape
from skills.motion.planner import ROOMY_M, TIGHT_M, Leg, Planner, Route, named
from skills.motion.servo import Servo

_ENTER = Servo(0.003, 0.04, lead=0.03, touches=2.5, brakes=False, end_speed=0.08)
# The load is brought this near to where it should rest, and then lowered until it touches.
_HOVER_M = 0.008
_PLACEMENTS, _DOORS = 7, 2
# A load needs the first of these at its sides to be sure of a gap, and may brush by the second.
_PLAY_M, _BRUSH_M = 0.004, 0.008
# To get under an overhang, the last move may begin this far to one side.
_UNDER_M = 0.08
_HIGHEST_RELEASE_M = 0.18
_NO_ROOM = "It does not fit there, or there is no free spot."
_OUT_OF_REACH = "No way to set it down there is within the arm's reach."


@dataclass(frozen=True, eq=False)
class Delivery:
    """A way to set a load down. The route's last leg goes from `door` to just above `release`."""

    route: Route
    release: Pose
    """Of the hand."""
    rest: Pose
    """Of the load's shape."""
    door: Pose


class DeliveryPlanner:
    """For one arm's load and one site. `rotation` fixes the hand's."""

    def __init__(self, arm: Arm, load: Load, site: Site, rotation: Array | None) -> None:
        self._arm, self._load, self._site, self._rotation = arm, load, site, rotation
        self._planner = Planner.now(arm)
        self._bare = self._carrying(None)
        self._fitting = Fitting(load.known_shape, site, self._planner.around)

    def fitted(self) -> Delivery | Blocked:
        """To wherever in the site the load fits best, turned as it needs."""
        arm = self._arm
        blocked, tried = Blocked(LOAD, self._site.wish, _NO_ROOM), np.zeros((0, 4, 4))
        for rests, hands, costs in self._candidates():
            fit, strain = self._planner.screen(hands)
            turns = [length(turn_between(arm.pose.rotation, hand[:3, :3])) for hand in hands]
            costs = costs + 0.04 * strain + 0.004 * vector(turns)
            if not fit.any() and blocked.reason:
                blocked = Blocked("arm", reason=_OUT_OF_REACH)
            most = min(len(tried) + _PLACEMENTS, 2 * _PLACEMENTS)
            for index in np.flatnonzero(fit)[np.argsort(costs[fit])]:
                if (
                    len(tried) == most
                    or (np.abs(tried - hands[index]).max(axis=(1, 2)) < 0.012).any()
                ):
                    continue
                tried = np.concatenate([tried, hands[[index]]])
                found = self._to(Pose.from_matrix(hands[index]), Pose.from_matrix(rests[index]))
                if isinstance(found, Delivery):
                    return found
                blocked = found if blocked.reason else blocked
        return named(arm, blocked)

    def exact(self, entry: Array | None = None, avoided: Array | None = None) -> Delivery | Blocked:
        """To the site's very spot, with the hand as it is or as it was told.

        `entry` is the last move. On that move the load keeps clear of only the points `avoided`,
        if they are given.
        """
        rotation = self._arm.pose.rotation if self._rotation is None else self._rotation
        place = self._load.sag or self._load.place
        release = Pose(self._site.wish - rotation @ place.position + 0.003 * UP, rotation)
        rest = self._fitting.settled(release.carrying(place))
        if entry is not None:
            return self._enter([release.moved(-entry)], release, self._bare, release, rest)
        # Where the hand has no room, it lets go a little higher.
        higher = (release.moved(up * UP) for up in np.arange(0, _HIGHEST_RELEASE_M, 0.006))
        release = next((each for each in higher if not self._bare.at(each, 0.002)), release)
        hover = release.moved(_HOVER_M * UP)
        rises = (0.035, 0.08, 0.14, 0.2)
        rise = next(
            (up for up in rises if not self._planner.at(hover.moved(up * UP), ROOMY_M)), 0.1
        )
        doors = self._doors(hover, rise)
        sideways = _PLAY_M * directions(np.arange(4) * np.pi / 2) @ rotation[:2]
        wide = Hull((self._load.hull.vertices[:, None] + sideways).reshape(-1, 3))
        if avoided is not None:
            around = Surroundings(avoided, lambda points: np.full(points.shape[:-1], -1.0))
            carrying = Planner(self._arm, around, self._planner.opening, wide)
            if blocked := carrying.sweep(doors[0], [Leg("descend", hover, _ENTER, TIGHT_M)]):
                return blocked
        entering = self._carrying(wide) if avoided is None else self._bare
        return self._enter(doors, hover, entering, release, rest)

    def _carrying(self, hull: Hull | None) -> Planner:
        return Planner(self._arm, self._planner.around, self._planner.opening, hull)

    @cached_property
    def _slim(self) -> Planner:
        """Lets the load brush a container's wall, which then guides it in."""
        hull = self._load.hull
        return self._carrying(
            Hull(hull.centre + (hull.vertices - hull.centre) * (1 - _BRUSH_M / hull.radius))
        )

    def _candidates(self) -> Iterator[tuple[Array, Array, Array]]:
        """Batches of the shape's frames, the hand's frames and their costs."""
        arm, site, fitting = self._arm, self._site, self._fitting
        # A load that has swung in the fingers swings back as it is set down.
        for place in filter(None, (self._load.sag, self._load.place)):
            if self._rotation is not None:
                rotations = [(self._rotation @ place.rotation, 0.0)]
            else:
                rotations = list(fitting.rotations())
                if site.entrance is None and site.normal[2] > 0.99:
                    yaw = yaw_of(arm.pose.rotation @ place.rotation)
                    rotations.append((turned(np.eye(3), yaw * UP), -0.004))
            placements = fitting.placements(rotations)
            grips, widths = place.inverse.matrix[None], vector([arm.state.opening])
            which, _, hands, costs = fitting.with_hands(
                placements, grips, widths, np.zeros(1), self._planner.shapes
            )
            for first in range(0, min(len(hands), 300), 100):
                some = slice(first, first + 100)
                yield placements.frames[which[some]], hands[some], costs[some]

    def _to(self, release: Pose, rest: Pose) -> Delivery | Blocked:
        site, hull = self._site, self._load.hull
        resting = rest.to_world(self._load.known_shape.hull.vertices)[:, 2]
        if site.hollow is not None and site.entrance is not None:
            headroom = site.wish[2] + site.hollow.size[2] - resting.max()
            hover = release.moved(min(_HOVER_M, headroom / 2) * UP)
            outside = (site.places @ site.entrance[:2]).max() + 0.025
            depth = outside - (hover.to_world(hull.vertices) @ site.entrance).min()
            return self._enter(
                [hover.moved(depth * site.entrance)], hover, self._planner, release, rest
            )
        sagged = max(0.0, resting.min() - release.to_world(hull.vertices)[:, 2].min())
        hover = release.moved((_HOVER_M + sagged) * UP)
        wall = site.wish[2] + site.hollow.size[2] - resting.min() if site.hollow else 0.0
        doors = self._doors(hover, max(0.0, wall) + 0.025)
        found = self._enter(doors, hover, self._planner, release, rest)
        if isinstance(found, Blocked) and found.part == LOAD and site.hollow is not None:
            return self._enter(doors, hover, self._slim, release, rest)
        return found

    def _doors(self, hover: Pose, rise: float) -> list[Pose]:
        """Where the last move may begin: straight above, or to one side."""
        above, ways = (
            hover.moved(rise * UP),
            directions(self._site.heading + np.arange(4) * np.pi / 2),
        )
        asides = (0.25 * rise, 0.5 * rise, _UNDER_M)
        low = [hover.moved([*_UNDER_M * way, 0.03]) for way in ways] if rise > 0.05 else []
        return [above, *(above.moved([*aside * way, 0]) for aside in asides for way in ways), *low]

    def _enter(
        self, doors: list[Pose], hover: Pose, entering: Planner, release: Pose, rest: Pose
    ) -> Delivery | Blocked:
        """By the first door that works. `entering` checks the last move."""
        inward, reasons, routes = [Leg("descend", hover, _ENTER, TIGHT_M)], [], 0
        for door in doors:
            if blocked := self._planner.at(door, 0.003 * (len(doors) > 1)) or entering.sweep(
                door, inward
            ):
                reasons.append(blocked)
                continue
            there = self._planner.route(door)
            last = there if isinstance(there, Blocked) else entering.follow(inward, there)
            if isinstance(there, Route) and isinstance(last, Route):
                return Delivery(replace(last, legs=[*there.legs, *last.legs]), release, rest, door)
            assert isinstance(last, Blocked)
            reasons.insert(routes, last)
            if (routes := routes + 1) == _DOORS or last.xyz is None:
                break
        return reasons[0]


def way_in(hands: Array, site: Site, shape: Shape) -> Array:
    """The hand's frames (N, 4, 4) from which it moves straight to these."""
    doors = hands.copy()
    if site.hollow is None or site.entrance is None:
        doors[:, 2, 3] += 0.04
    else:
        depth = (site.places @ site.entrance[:2]).max() - site.wish @ site.entrance
        doors[:, :3, 3] += (depth + 0.8 * shape.hull.radius) * site.entrance
    return doors
