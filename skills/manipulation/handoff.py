"""Passes a load from one hand to another in the air.

The giver holds the load upright between the arms. The taker comes in level, grasps what the giver
leaves free, and turns to point down. Both travel by routes that the planner has checked.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.pose import Pose, from_yaw_pitch, nearer_twin, pointed, turned
from rpent.geometry.vectors import UP, Array, length, unit, vector
from skills.manipulation.regrasps import Regrasp, find_regrasps, load_after
from skills.motion.arm import Arm
from skills.motion.collision import Blocked
from skills.motion.limits import check_target
from skills.motion.load import Load
from skills.motion.planner import PASS, STOP_AT, TOUCHING, Leg, Planner, Route, run
from skills.motion.route import attempt, leg
from skills.motion.servo import Servo
from skills.motion.world import shapes_of

_ARRIVE = replace(STOP_AT, tolerance=0.003, turn_tolerance=0.02)
_APPROACH = Servo(tolerance=0.002, turn_tolerance=0.02, lead=0.015, max_steps=300, touches=1)
_WITHDRAW = replace(PASS, tolerance=0.012, touches=2.5)

_STATION_HEIGHT_M = 0.32
# The places to meet at, as rises from the first, and the taker's turns from the arms' line.
_RISES_M, _TURNS_RAD = (0.0, 0.1, 0.2), (0.0, 0.3, -0.3, 0.6, -0.6)
_STAND_OFF_M = 0.06
# A taker this near to the meeting place first makes room.
_CROWDED_M = 0.25
# Where an arm waits: this far in front of its shoulder, out of the camera's way.
_PARK_M = 0.36
_REGRASPS, _ROUTES = 8, 5


@dataclass(frozen=True, eq=False)
class _Meeting:
    """The giver's way to where the hands meet, and the taker's grasp there."""

    route: Route
    regrasp: Regrasp


class _NoWay(Exception):
    def __init__(self, phase: str, blocked: Blocked) -> None:
        self.phase, self.blocked = phase, blocked


def hand_over(giver: Arm, taker: Arm) -> dict[str, Any]:
    """The giver lets go only once the taker's fingers have closed on something."""
    load, context = giver.hand.load, giver.context
    if load is None:
        raise Refused("handoff needs the shape of the object, which pick and grasp measure.")
    shapes = shapes_of(context, giver.name), shapes_of(context, taker.name)
    regrasps = find_regrasps(load, giver.state.opening, *shapes, taker.info)[:_REGRASPS]
    if not regrasps:
        raise Refused(
            f"The object is {2 * load.radius:.3f} m across and {load.height:.3f} m high, which "
            "leaves a second hand no hold. Place it between the arms, and pick it with the other."
        )
    station = _station(giver, taker)

    def legs() -> dict[str, Any]:
        if length(taker.pose.position - station) < _CROWDED_M:
            _travel(taker, "make room", _parked(taker, station))
        meeting = _meeting(giver, taker, load, regrasps, station)
        _run(giver, "present", meeting.route)
        if not giver.holding:
            return {"stop_reason": "dropped"}
        if not _take(taker, giver.pose.carrying(load.place), load, meeting.regrasp):
            return {"stop_reason": "empty_grasp"}
        _part(giver, taker, station)
        return {"stop_reason": "reached" if taker.holding else "dropped"}

    try:
        outcome = attempt(legs)
    except _NoWay as no_way:
        if not context.moved:
            raise Refused(f"The hands cannot meet. {no_way.blocked} Nothing moved.") from None
        outcome = {"stop_reason": "blocked", "phase": no_way.phase}
        outcome["blocked_by"] = no_way.blocked.report()
    holders = [arm.name for arm in (giver, taker) if arm.holding]
    reached = outcome["stop_reason"] in ("reached", "task_solved")
    return outcome | {"reached": reached, "holding": taker.holding, "held_by": holders}


def _station(giver: Arm, taker: Arm) -> Array:
    """The middle of the space that both arms can reach."""
    low = np.maximum(giver.info.low, taker.info.low)
    high = np.minimum(giver.info.high, taker.info.high)
    station = vector([*(low + high)[:2] / 2, min(low[2] + _STATION_HEIGHT_M, high[2] - 0.1)])
    for arm in (giver, taker):
        check_target(arm.info, station, f"The {arm.name} arm's place for the handoff at")
    return station


def _meeting(
    giver: Arm, taker: Arm, load: Load, regrasps: list[Regrasp], station: Array
) -> _Meeting:
    """The first way to hold the load out that both arms can reach, with little strain."""
    line = unit((vector(giver.info.shoulder) - taker.info.shoulder) * [1, 1, 0])
    choices = list(itertools.product(_RISES_M, _TURNS_RAD, regrasps))
    stands = []
    for rise, turn, regrasp in choices:
        (x, y, _), (own_x, own_y, _) = line, regrasp.pose.rotation[:, 2]
        yaw = np.arctan2(y, x) + turn - np.arctan2(own_y, own_x)
        stands.append(Pose(station + rise * UP, turned(np.eye(3), yaw * UP)))
    giving, taking = Planner.now(giver), Planner.now(taker)
    hands = vector([stand.carrying(load.place.inverse).matrix for stand in stands])
    grasps = vector([s.carrying(c[2].pose).matrix for s, c in zip(stands, choices, strict=True)])
    gives, strain = giving.screen(hands)
    fits, strains = taking.screen(np.concatenate([grasps, grasps * [-1, -1, 1, 1]]))
    strain += np.where(fits, strains, np.inf).reshape(2, -1).min(axis=0)
    costs = np.where(gives, strain, np.inf) + [
        4 * rise + 0.6 * abs(turn) + 0.03 * regrasps.index(regrasp)
        for rise, turn, regrasp in choices
    ]
    blocked = Blocked("arm", reason="No way to hold it out is within both arms' reach.")
    for index in np.argsort(costs)[: min(_ROUTES, np.isfinite(costs).sum())]:
        found = giving.route(Pose.from_matrix(hands[index]), servo=_ARRIVE)
        if isinstance(found, Route):
            return _Meeting(found, choices[index][2])
        blocked = found
    raise _NoWay(f"{giver.name}: present", blocked)


def _take(taker: Arm, stand: Pose, load: Load, regrasp: Regrasp) -> bool:
    """`stand` is where the load's shape is now."""
    planner, home = Planner.now(taker, regrasp.opening), from_yaw_pitch(taker.info.home_yaw)
    first = stand.carrying(regrasp.pose)
    nearer = nearer_twin(first.rotation, pointed(home, first.rotation[:, 2]))
    for rotation in (nearer, nearer * [-1, -1, 1]):
        grasp = Pose(first.position, rotation)
        door = grasp.moved(-_STAND_OFF_M * rotation[:, 2])
        found = planner.route(door, [Leg("approach", grasp, _APPROACH, TOUCHING)], servo=_ARRIVE)
        if isinstance(found, Route):
            break
    if isinstance(found, Blocked):
        raise _NoWay(f"{taker.name}: line up", found)
    _run(taker, "line up", found, regrasp.opening)
    taker.context.caller.status = "close"
    taker.grip(0.0, pose=grasp)
    if taker.holding:
        taker.hand.load = load_after(load.known_shape, stand.inverse.carrying(grasp))
    else:
        taker.grip(regrasp.opening, pose=grasp)
        leg(taker, f"{taker.name}: back off", door, _WITHDRAW, within=np.inf)
    return taker.holding


def _part(giver: Arm, taker: Arm, station: Array) -> None:
    giver.context.caller.status = "release"
    giver.grip(min(giver.info.max_opening, giver.state.opening + 0.02))
    giver.hand.let_go = None
    back = giver.pose.moved(-_STAND_OFF_M * giver.pose.rotation[:, 2])
    leg(giver, f"{giver.name}: withdraw", back, _WITHDRAW, within=0.03)
    _travel(giver, "retreat", _parked(giver, station))
    _travel(taker, "turn down", Pose(taker.pose.position, pointed(taker.pose.rotation, -UP)))


def _parked(arm: Arm, station: Array) -> Pose:
    shoulder = vector(arm.info.shoulder)
    others = np.mean([each.shoulder for each in arm.context.info.arms.values()], axis=0)
    spot = shoulder + _PARK_M * unit((station - others) * [1, 1, 0])
    position = np.clip([*spot[:2], station[2] + 0.1], arm.info.low, arm.info.high)
    return Pose(vector(position), pointed(arm.pose.rotation, -UP))


def _travel(arm: Arm, phase: str, goal: Pose) -> None:
    found = Planner.now(arm).route(goal, servo=replace(PASS, turn_tolerance=0.08))
    if isinstance(found, Blocked):
        raise _NoWay(f"{arm.name}: {phase}", found)
    _run(arm, phase, found)


def _run(arm: Arm, phase: str, route: Route, opening: float | None = None) -> None:
    names = (phase if each.phase == "travel" else each.phase for each in route.legs)
    legs = [
        replace(each, phase=f"{arm.name}: {n}") for each, n in zip(route.legs, names, strict=True)
    ]
    run(arm, replace(route, legs=legs), opening)
