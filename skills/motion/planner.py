"""Plans routes of straight moves that keep the whole arm and its load clear of the scene.

Every robot here takes poses of the hand and chooses its joints itself, so the search is over
waypoints of the hand. The robot's model then predicts the joints, and those are checked.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rpent.body import FINGERS, HAND
from rpent.geometry.hull import Hull
from rpent.geometry.pose import Pose, turn_between, turned
from rpent.geometry.vectors import UP, Array, Mask, length, unit, vector
from rpent.robot import Prediction
from skills.motion import reachability
from skills.motion.arm import Arm
from skills.motion.collision import LOAD, Blocked, Clearance, Surroundings, least, nearest_part
from skills.motion.load import UNKNOWN
from skills.motion.route import leg
from skills.motion.servo import Servo
from skills.motion.world import shapes_of, surroundings_of
from skills.perception.scene.senses import senses_of

PASS = Servo(tolerance=0.02, turn_tolerance=0.35, max_steps=300, touches=2)
STOP_AT = Servo(tolerance=0.006, turn_tolerance=0.05, max_steps=300, touches=2, end_speed=0.05)
ROOMY_M, TIGHT_M = 0.012, 0.001
"""The clearance of a leg in the open, and of one that ends at what it is there for."""
TOUCHING = -math.inf
"""The clearance of a leg on which the hand may touch something. The links may not."""

_LINK_MARGIN_M = 0.006
# An arm that is predicted to swing this far past a limit may not come back.
_OVERSHOOT_RAD = 0.15
_PREDICTIONS, _DETOURS = 5, 24
# The shortest few ways are first tried with this much clearance.
_SHORT_WAYS, _WIDE_M = 5, 0.025
_RISES_M = (0.0, 0.05, 0.1, 0.16, 0.24, 0.32)
_BACK_OFF_M, _SLOW_LEAD_M = 0.09, 0.022
# Only the last few poses of a leg in the open may be as near to something as its end.
_ARRIVING = 2


@dataclass(frozen=True, eq=False)
class Leg:
    """One straight move of a route."""

    phase: str
    goal: Pose
    servo: Servo = STOP_AT
    margin: float = ROOMY_M


@dataclass(frozen=True, eq=False)
class Route:
    """Legs that have been checked, and where they are predicted to leave the arm."""

    legs: Sequence[Leg]
    pose: Pose
    joints: Array | None
    run_up: Array | None = None
    """The joints before the last leg. The arm's speed at its end carries into what follows."""


class Planner:
    """Plans for one arm, with its fingers at `opening`, holding `load`."""

    def __init__(
        self, arm: Arm, around: Surroundings, opening: float, load: Hull | None = None
    ) -> None:
        self.arm, self.around, self.opening, self.load = arm, around, opening, load
        self.shapes = shapes_of(arm.context, arm.name)
        self.failed_leg = 0
        """Of the legs that `follow` was last given, the first that could not be made."""
        joints = arm.state.joints if self.shapes.body else None
        self.start = Route([], arm.pose, None if joints is None else vector(joints))

    @classmethod
    def now(cls, arm: Arm, opening: float | None = None) -> Planner:
        """For the arm as it is, in the scene as it is."""
        load = (arm.hand.load or UNKNOWN).hull if arm.holding else None
        gap = arm.state.opening if opening is None or load else max(opening, 0.0)
        return cls(arm, surroundings_of(arm.context, arm.name), gap, load)

    def screen(self, hands: Array) -> tuple[Mask, Array]:
        """Which of the hand's frames (N, 4, 4) the arm can take, and how strained it is there."""
        info, places = self.arm.info, hands[:, :3, 3]
        fit = ((places >= info.low) & (places <= info.high)).all(axis=1)
        fit &= np.linalg.norm(places - info.shoulder, axis=1) < info.reach
        strain = np.zeros(len(hands))
        if (body := self.shapes.body) is not None and fit.any():
            postures = reachability.solve(body, hands[fit])
            strain[fit] = postures.strain()
            fit[fit], joints = postures.reached, postures.joints[postures.reached]
            if len(joints):
                room = least(self.around.of_links(self.shapes, body.frames(joints)))
                strain[fit] = np.maximum(strain[fit], 1 - room / 0.03)
                fit[fit] = room > 0
        return fit, strain

    def route(
        self,
        goal: Pose,
        then: Sequence[Leg] = (),
        servo: Servo = STOP_AT,
    ) -> Route | Blocked:
        """A way to `goal`, and from there along the legs of `then`. Or what blocked the best."""
        start = self.start
        if blocked := self.sweep(goal, then):
            return blocked
        ways = self._ways(start, goal)
        short = list(itertools.islice(ways, _SHORT_WAYS))
        wide = ((way, _WIDE_M) for way in short)
        reasons: list[Blocked] = []
        predicted: list[list[Pose]] = []
        for way, margin in itertools.chain(wide, ((way, ROOMY_M) for way in (*short, *ways))):
            legs = [Leg("travel", pose, PASS, margin) for pose in way]
            legs.append(Leg("travel", goal, servo, margin))
            if any(way is each for each in predicted):
                continue
            if blocked := self.sweep(start.pose, legs):
                reasons += [blocked] * (margin == ROOMY_M)
                continue
            found = self.follow([*legs, *then], start)
            if isinstance(found, Blocked) and (not predicted or found.xyz is None):
                # A slower arm swerves and overshoots less.
                legs[-1] = replace(legs[-1], servo=replace(servo, lead=_SLOW_LEAD_M))
                found = self.follow([*legs, *then], start)
            if isinstance(found, Route):
                return found
            reasons.insert(len(predicted), found)
            predicted.append(way)
            at_the_end = self.failed_leg >= len(legs) - 1 and found.xyz is None
            if len(predicted) >= (2 if at_the_end else _PREDICTIONS):
                break
        return reasons[0]

    def follow(self, legs: Sequence[Leg], start: Route | None = None) -> Route | Blocked:
        """Check these very legs."""
        start, body = start or self.start, self.shapes.body
        self.failed_leg = len(legs)
        if body is None or start.joints is None:
            return self.sweep(start.pose, legs) or Route(legs, legs[-1].goal, None)
        path = self._predict(start, legs)
        self.failed_leg = max(0, len(path.ends) - 1)
        if path.refusal:
            return Blocked(_part_in(path.refusal), reason=path.refusal)
        last = legs[self.failed_leg]
        within = last.servo.near_enough if last.margin == TOUCHING else 1.5 * last.servo.tolerance
        short = path.miss[0] > within or path.miss[1] > 1.5 * last.servo.turn_tolerance
        room = np.minimum(path.joints - body.limits[:, 0], body.limits[:, 1] - path.joints)
        if short or len(path.ends) < len(legs):
            return Blocked(f"joint {room[-1].argmin() + 1}")
        if (room < np.minimum(room[0], 0) - _OVERSHOOT_RAD).any():
            return Blocked(f"joint {room.min(axis=0).argmin() + 1}")
        chosen = np.unique([*range(0, len(path.joints), 2), *path.ends])
        frames = body.frames(path.joints[chosen])
        margins = vector([each.margin for each in legs])[np.searchsorted(path.ends, chosen)]
        # The lines themselves have been swept, so this only has to catch the arm's swerves.
        found = self.around.of_hand(self.shapes, frames[:, -1], self.opening, self.load)
        found = {n: Clearance(c.distances + 0.004, c.points) for n, c in found.items()}
        found |= self.around.of_links(self.shapes, frames) | self._own_base(frames)
        joints, run_up = path.joints[-1], path.joints[[0, *path.ends][-2]]
        return self._first_hit(found, np.minimum(margins, 1.5 * ROOMY_M) / 2) or Route(
            legs, legs[-1].goal, joints, run_up
        )

    def _predict(self, start: Route, legs: Sequence[Leg]) -> Prediction:
        before = [] if start.run_up is None else start.legs[-1:]
        moves = [(each.goal, vars(replace(each.servo, touches=0))) for each in (*before, *legs)]
        joints = start.joints if start.run_up is None else start.run_up
        assert joints is not None
        path = self.arm.context.predict(self.arm.name, joints, moves, self.opening)
        if not before or not path.ends:
            return path
        first = path.ends[0]
        return replace(
            path, joints=path.joints[first:], ends=[end - first for end in path.ends[1:]]
        )

    def _own_base(self, frames: Array) -> dict[str, Clearance]:
        """The hand against the links that it can fold back onto."""
        outline = self.shapes.palm.vertices[::2] @ frames[:, -1, :3, :3].transpose(0, 2, 1)
        outline += frames[:, -1, None, :3, 3]
        gaps = [
            hull.distances((outline - frames[:, n, None, :3, 3]) @ frames[:, n, :3, :3], 0.03).min(
                axis=1
            )
            for n, hull in enumerate(list(self.shapes.links.values())[:-2])
        ]
        return {"wrist": Clearance(np.min(gaps, axis=0) + _LINK_MARGIN_M, frames[:, -1, :3, 3])}

    def at(self, pose: Pose, margin: float = 0.0) -> Blocked | None:
        """What the hand or its load would be within `margin` of in this pose."""
        found = self.around.of_hand(self.shapes, pose.matrix[None], self.opening, self.load)
        return named(self.arm, nearest_part(found)) if least(found)[0] < margin else None

    def sweep(self, start: Pose, legs: Sequence[Leg]) -> Blocked | None:
        """Check the hand and its load along the straight lines."""
        hands, margins = [start.matrix], [ROOMY_M]
        for before, each in zip([start, *(each.goal for each in legs)], legs, strict=False):
            distance, angle = before.apart_from(each.goal)
            count = max(1, math.ceil(distance / 0.02), math.ceil(angle / 0.15))
            turn = turn_between(before.rotation, each.goal.rotation)
            for share in np.linspace(0, 1, count + 1)[1:]:
                position = before.position + share * (each.goal.position - before.position)
                hands.append(Pose(position, turned(before.rotation, share * turn)).matrix)
            margins += [each.margin] * count
        found = self.around.of_hand(self.shapes, vector(hands), self.opening, self.load)
        return self._first_hit(found, vector(margins))

    def _first_hit(self, clearances: dict[str, Clearance], margins: Array) -> Blocked | None:
        """A part may stay as near to something as it starts, or as it must end if that is clear."""
        hits = []
        for part, each in clearances.items():
            gaps = each.distances
            needed = (
                margins if part in (HAND, FINGERS, LOAD) else np.full(len(gaps), _LINK_MARGIN_M)
            )
            leaving = np.minimum.accumulate(gaps < needed)
            arriving = np.minimum.accumulate((gaps < needed)[::-1])[::-1]
            arriving[:-_ARRIVING] &= needed[:-_ARRIVING] < ROOMY_M
            needed = np.where(arriving, np.minimum(needed, max(gaps[-1] - 0.002, 0.0)), needed)
            needed = np.where(leaving, np.minimum(needed, gaps[0] - 0.003), needed)
            if len(bad := np.flatnonzero(gaps < needed)):
                worst = bad[gaps[bad].argmin()]
                hits.append((gaps[worst], part, each.points[worst]))
        if not hits:
            return None
        _, part, xyz = min(hits, key=lambda hit: hit[0])
        return named(self.arm, Blocked(part, vector(xyz)))

    def _ways(self, start: Route, goal: Pose) -> Iterator[list[Pose]]:
        """Waypoints between two poses, the shortest first."""
        here, info = start.pose, self.arm.info
        halfway = self._halfway(start, goal)
        backed = here.moved(-_BACK_OFF_M * here.rotation[:, 2])
        yield [halfway] if halfway else []
        level = max(here.position[2], goal.position[2])
        firsts = [here, backed] if here.rotation[2, 2] > -0.95 else [here]
        for rise, first in itertools.product(_RISES_M, firsts):
            height = min(level + rise, info.high[2] - 0.01)
            over = [
                first.at([*first.position[:2], height]),
                halfway,
                goal.at([*goal.position[:2], height]),
            ]
            poses = [first, *(pose.at([*pose.position[:2], height]) for pose in over if pose)]
            yield [pose for pose in poses if _differs(pose, here) and _differs(pose, goal)]
        random = np.random.default_rng(0)
        middle = (here.position + goal.position) / 2
        inwards = unit((info.shoulder - middle) * [1, 1, 0])
        for number in range(_DETOURS):
            via = middle + random.uniform([-0.15, -0.15, 0], [0.15, 0.15, 0.25]) + 0.05 * inwards
            rotation = (halfway or (goal if number % 2 else here)).rotation
            exit = [backed, here.moved(0.1 * UP), here.moved(0.1 * inwards)][number % 3]
            yield [
                pose.at(np.clip(pose.position, info.low, info.high))
                for pose in (exit, Pose(via, rotation))
            ]

    def _halfway(self, start: Route, goal: Pose) -> Pose | None:
        """A pose that leads the wrist round the way that its range allows, if that is in doubt."""
        body = self.shapes.body
        if body is None or start.joints is None or start.pose.apart_from(goal)[1] < 1.2:
            return None
        there = reachability.solve(body, goal.matrix[None]).joints[0]
        if abs(there[-1] - start.joints[-1]) < 2.2:
            return None
        rotation = body.frames((start.joints + there)[None] / 2)[0, -1, :3, :3]
        return Pose((start.pose.position + goal.position) / 2, rotation)


def run(arm: Arm, route: Route, opening: float | None = None) -> None:
    """Make a route's moves. Raises `FellShort` or `Stopped`."""
    for each in route.legs:
        servo = replace(each.servo, brakes=each.margin < ROOMY_M and each.servo.brakes)
        leg(arm, each.phase, each.goal, servo, opening, within=servo.near_enough)


def named(arm: Arm, blocked: Blocked) -> Blocked:
    """The same, with the id of the thing that is in the way."""
    if blocked.xyz is None:
        return blocked
    thing = senses_of(arm.context).scene.thing_at(blocked.xyz, 0.02)
    return replace(blocked, id=thing.id if thing else None)


def _differs(one: Pose, other: Pose) -> bool:
    return length(one.position - other.position) > 0.015


def _part_in(refusal: str) -> str:
    return next(
        (word for word in refusal.replace("'s", " ").split() if word.startswith("link")), HAND
    )
