"""Passes a load from one hand to another in the air, by geometry alone.

The giver keeps pointing down, with its fingers across the line between the arms, where its palm
is thin. The taker comes in level along that line, grasps what the giver leaves free, and turns to
point down. The load ends up on its side.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.pose import Pose, from_axes, from_yaw_pitch, nearer_twin
from rpent.geometry.vectors import UP, Array, unit, vector
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.motion.load import Load
from skills.motion.route import FellShort, attempt, leg
from skills.motion.servo import Servo

_TRAVEL = Servo(tolerance=0.015, turn_tolerance=0.08, max_steps=300)
_ARRIVE = Servo(tolerance=0.003, turn_tolerance=0.02, max_steps=300)
_APPROACH = replace(_ARRIVE, tolerance=0.002, lead=0.015, touches=1)

_STATION_HEIGHT_M = 0.32
_STAND_OFF_M = 0.07
# How far past the edge of a flat load the taker's fingertips go.
_BITE_M = 0.012
# What the giver's fingers need left alone: the top of a tall load, and the middle of a flat one.
_TALL_M, _WIDE_M = 0.075, 0.05
_FINGER_PLAY_M = 0.008
# Where the giver waits afterwards: this far in front of its shoulder, out of the camera's way.
_PARK_M = 0.36


@dataclass(frozen=True, eq=False)
class _Take:
    """The taker's grasp, relative to the middle of the load's underside."""

    offset: Array
    finger_axis: Array
    depth: float
    """How much of the load lies beyond the fingertips."""


def hand_over(giver: Arm, taker: Arm) -> dict[str, Any]:
    """The giver lets go only once the taker's fingers have closed on something."""
    load = giver.hand.load
    if load is None:
        raise Refused("handoff needs the size of the object, which only pick measures.")
    toward = unit((vector(taker.info.shoulder) - giver.info.shoulder) * [1, 1, 0])
    take = _plan_take(load, toward, taker.info.max_opening)
    station = _station(giver, taker)

    def legs() -> dict[str, Any]:
        _present(giver, taker, station, toward)
        if not giver.holding:
            return {"reached": False, "stop_reason": "dropped"}
        foot = giver.pose.to_world(load.foot)
        if not _take(taker, foot, take, toward):
            return {"reached": False, "stop_reason": "empty_grasp"}
        middle = taker.pose.to_local(foot + load.height / 2 * UP)
        radius = max(load.radius, load.height / 2)
        taker.hand.load = Load(vector([*middle[:2], take.depth]), radius, 2 * load.radius)
        _part(giver, taker, station, toward)
        return {"reached": taker.holding, "stop_reason": "reached" if taker.holding else "dropped"}

    outcome = attempt(legs)
    holders = [arm.name for arm in (giver, taker) if arm.holding]
    return outcome | {"holding": taker.holding, "held_by": holders}


def _plan_take(load: Load, toward: Array, max_opening: float) -> _Take:
    room = max_opening - _FINGER_PLAY_M
    if load.height >= _TALL_M and 2 * load.radius <= room:
        return _Take(0.4 * float(load.foot[2]) * UP, np.cross(UP, toward), load.radius)
    if load.height <= room and load.radius >= _WIDE_M:
        offset = (load.radius - _BITE_M) * toward + load.height / 2 * UP
        return _Take(offset, UP, 2 * load.radius - _BITE_M)
    raise Refused(
        f"The object is {2 * load.radius:.3f} m across and {load.height:.3f} m high, which leaves "
        f"a second hand no hold. It must be at least {_TALL_M:g} high and at most {room:g} across, "
        f"or at most {room:g} high and at least {2 * _WIDE_M:g} across. Place it between the "
        "arms, and pick it up with the other."
    )


def _station(giver: Arm, taker: Arm) -> Array:
    """The middle of the space that both arms can reach."""
    low = np.maximum(giver.info.low, taker.info.low)
    high = np.minimum(giver.info.high, taker.info.high)
    station = vector([*(low + high)[:2] / 2, min(low[2] + _STATION_HEIGHT_M, high[2] - 0.1)])
    for arm in (giver, taker):
        check_target(arm.info, station, f"The {arm.name} arm's place for the handoff at")
    return station


def _present(giver: Arm, taker: Arm, station: Array, toward: Array) -> None:
    if (taker.pose.position - station) @ toward < 0.2 or taker.pose.position[2] < station[2]:
        _rise(taker, station[2])
        _move(taker, "make room", taker.pose.at(_park(taker, station, toward)), _TRAVEL)
    _rise(giver, station[2] - 0.1)
    upright = _within_wrist(giver, from_axes(-UP, np.cross(UP, toward)))
    _move(giver, "present", Pose(station, upright), _ARRIVE)


def _take(taker: Arm, foot: Array, take: _Take, toward: Array) -> bool:
    level = _within_wrist(taker, from_axes(-toward, take.finger_axis))
    grasp = Pose(foot + take.offset, level)
    clear = grasp.moved(_STAND_OFF_M * toward)
    _move(taker, "line up", clear, _ARRIVE, taker.info.max_opening)
    _move(taker, "approach", grasp, _APPROACH)
    taker.context.caller.status = "close"
    taker.grip(0.0, pose=grasp)
    if not taker.holding:
        taker.grip(taker.info.max_opening, pose=grasp)
        _move(taker, "back off", clear, _TRAVEL)
    return taker.holding


def _part(giver: Arm, taker: Arm, station: Array, toward: Array) -> None:
    giver.context.caller.status = "release"
    giver.grip(min(giver.info.max_opening, giver.state.opening + 0.025))
    _rise(giver, station[2] + 0.08)
    _move(giver, "retreat", giver.pose.at(_park(giver, station, toward)), _TRAVEL)
    down = _within_wrist(taker, from_yaw_pitch(taker.info.home_yaw))
    _move(taker, "turn down", Pose(taker.pose.position + 0.05 * UP, down), _TRAVEL)


def _park(arm: Arm, station: Array, toward: Array) -> Array:
    shoulder = vector(arm.info.shoulder)
    ahead = np.cross(UP, toward)
    spot = shoulder + _PARK_M * ahead * np.sign((station - shoulder) @ ahead)
    return vector(np.clip([*spot[:2], station[2] + 0.1], arm.info.low, arm.info.high))


def _within_wrist(arm: Arm, rotation: Array) -> Array:
    return nearer_twin(rotation, from_yaw_pitch(arm.info.home_yaw))


def _rise(arm: Arm, height: float) -> None:
    if (rise := height - arm.pose.position[2]) > 0:
        _move(arm, "rise", arm.pose.moved(rise * UP), _TRAVEL)


def _move(arm: Arm, phase: str, goal: Pose, servo: Servo, opening: float | None = None) -> None:
    motion = leg(arm, f"{arm.name}: {phase}", goal, servo, opening, within=2 * servo.tolerance)
    if motion.angle > 2 * servo.turn_tolerance:
        raise FellShort(f"{arm.name}: {phase}", motion)
