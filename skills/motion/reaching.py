"""Plans the way to a pose that a caller has chosen, and finds the nearest that works."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

import numpy as np

from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import UP, unit, vector
from skills.motion.collision import Blocked, least
from skills.motion.planner import STOP_AT, TIGHT_M, TOUCHING, Leg, Planner, Route

APPROACH = replace(STOP_AT, tolerance=0.004, turn_tolerance=0.08, lead=0.04)

# A pose that touches something is entered from this far away.
_LAST_M = 0.03
# A hand that is sent nearer than this to something often touches it.
_GRAZE_M = 0.003
_TUCK_M = 0.1
_METRES_PER_RADIAN = 0.08
_ROUTES = 6


def way_to(planner: Planner, goal: Pose, standoff: float, *, may_touch: bool) -> Route | Blocked:
    """A route that ends with `standoff` metres along the approach.

    With `may_touch`, the hand may meet something on that last move, as a push or a grasp does.
    """
    if may_touch and isinstance(clear := way_to(planner, goal, standoff, may_touch=False), Route):
        return clear
    if not may_touch and (blocked := planner.at(goal, _GRAZE_M)):
        return blocked
    back = -goal.rotation[:, 2]
    inward = [Leg("approach", goal, APPROACH, TOUCHING if may_touch else TIGHT_M)]
    if standoff:
        found = planner.route(goal.moved(standoff * back), inward)
    else:
        found = planner.route(goal, servo=APPROACH)
    if isinstance(found, Blocked) and found.xyz is None:
        # A hand that turns at arm's length can straighten the elbow, so it turns nearer the base.
        door = goal.moved(standoff * back)
        inwards = unit((planner.arm.info.shoulder - door.position) * [1, 1, 0])
        onwards = [Leg("travel", door)] * bool(standoff) + inward
        tucked = planner.route(door.moved(_TUCK_M * (inwards + UP / 2)), onwards)
        found = tucked if isinstance(tucked, Route) else found
    if isinstance(found, Blocked) and found.xyz is not None and may_touch:
        for offset in ((standoff + _LAST_M) * back, standoff * back + _LAST_M * UP):
            if isinstance(farther := planner.route(goal.moved(offset), inward), Route):
                return farther
    return found


def roomiest_gap(planner: Planner, goal: Pose, standoff: float) -> float:
    """The widest opening of the fingers among those with most room on the way in."""
    gaps = np.arange(planner.arm.info.max_opening, 0.015, -0.005)
    way = [goal.moved(-back * goal.rotation[:, 2]).matrix for back in np.linspace(0, standoff, 4)]
    sides = planner.shapes.fingers(np.repeat(way, len(gaps), axis=0), np.tile(gaps, len(way)))
    room = planner.around.clearance(
        planner.shapes.finger, sides.reshape(-1, 4, 4), 0.006, table=False
    )
    rooms = room.distances.reshape(-1, len(gaps)).min(axis=0)
    return round(float(gaps[np.argmax(rooms > rooms.max() - 0.001)]), 3)


def nearest_clear(planner: Planner, goal: Pose, standoff: float) -> Pose | None:
    """The pose nearest to `goal`, shifted or turned, to which there is a clear route."""
    ways = [way for way in itertools.product((-1, 0, 1), repeat=3) if np.abs(way).sum() in (1, 2)]
    shifts = [
        np.zeros(3),
        *(far * vector(way) for far in (0.015, 0.035, 0.07, 0.13) for way in ways),
    ]
    turns = [np.zeros(3), *(a * axis for a in (0.35, -0.35, 0.8, -0.8) for axis in goal.rotation.T)]
    turns += [angle * goal.rotation[:, 2] for angle in (math.pi / 2, -math.pi / 2)]
    costs = np.add.outer(
        np.linalg.norm(shifts, axis=1), _METRES_PER_RADIAN * np.linalg.norm(turns, axis=1)
    )
    hands = np.tile(np.eye(4), (*costs.shape, 1, 1))
    hands[..., :3, 3] = goal.position + vector(shifts)[:, None]
    hands[..., :3, :3] = [turned(goal.rotation, turn) for turn in turns]
    # A half turn about the approach leaves the hand as it is, but not the wrist.
    hands = hands.reshape(-1, 4, 4)[np.argsort(costs, axis=None, kind="stable")]
    hands = np.stack([hands, hands * [-1, -1, 1, 1]], axis=1).reshape(-1, 4, 4)[1:]
    routes = 0
    for some in np.array_split(hands, 12):
        room = least(
            planner.around.of_hand(planner.shapes, some, planner.opening, planner.load, 0.008)
        )
        if not len(some := some[room > 0.004]):
            continue
        fit, strain = planner.screen(some)
        for hand in some[fit & (strain < 0.9)][:2]:
            pose = Pose.from_matrix(hand)
            if isinstance(way_to(planner, pose, standoff, may_touch=False), Route):
                return pose
            if (routes := routes + 1) == _ROUTES:
                return None
    return None
