"""Picking and placing from above."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rpent.errors import Stopped
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import UP, Array, length, vector
from skills.arm import CONTACT_N, Arm, Load, Motion, Servo
from skills.clearance import lowest_height, travel_height
from skills.grasp import Grasp
from skills.limits import check_target
from skills.perception.blob import Blob

_TRAVEL = Servo(tolerance=0.025, turn_tolerance=np.pi, max_steps=300)
_ARRIVE = Servo(tolerance=0.006, turn_tolerance=0.04, max_steps=300)
_DESCEND = Servo(tolerance=0.004, turn_tolerance=0.1, lead=0.04, max_force=2 * CONTACT_N)
_SET_DOWN = replace(_DESCEND, lead=0.03, max_force=CONTACT_N)
# A descent that ends this near its goal still grasps.
_CLOSE_ENOUGH_M = 0.015
# Assumed of a load that `pick` did not measure.
_UNKNOWN_HANG_M, _UNKNOWN_RADIUS_M = 0.1, 0.05


class _FellShort(Exception):
    def __init__(self, phase: str, motion: Motion) -> None:
        self.report = {"reached": False, "stop_reason": motion.stop_reason, "phase": phase}
        self.report["final_dist_m"] = motion.distance


def pick(arm: Arm, blob: Blob, grasp: Grasp, obstacles: Array, lift: float) -> dict[str, Any]:
    """Travel over the scene, descend, close and lift."""
    goal = grasp.pose
    check_target(arm.info, goal.position, "The grasp at")
    height = travel_height(arm.pose.position, goal.position, obstacles, 0.01, grasp.opening / 2)
    try:
        _travel(arm, goal, max(height, blob.top + 0.035), grasp.opening)
        descent = _move(arm, "descend", goal, _DESCEND, must_reach=False)
        if descent.distance > _CLOSE_ENOUGH_M:
            raise _FellShort("descend", descent)
        arm.context.caller.status = "close"
        arm.grip(0.0)
        foot = arm.pose.to_local(vector([*blob.centre, blob.support]))
        # The fingers centre a solid object between them; a rim stays off to one side.
        load = Load(foot * [1, grasp.kind == "rim", 1], blob.radius)
        _move(arm, "lift", _up(arm, lift), replace(_TRAVEL, tolerance=0.015), must_reach=False)
    except _FellShort as short:
        return short.report | {"holding": False}
    except Stopped as stopped:
        solved = stopped.reason == "task_solved"
        return {"reached": solved, "stop_reason": stopped.reason, "holding": arm.holding}
    arm.hand.load = load if arm.holding else None
    reason = "reached" if arm.holding else "empty_grasp"
    return {"reached": arm.holding, "stop_reason": reason, "holding": arm.holding}


def place(arm: Arm, spot: Array, rotation: Array, obstacles: Array) -> dict[str, Any]:
    """Carry the load over the scene, lower its foot to `spot` or until it touches, and let go."""
    load = arm.hand.load
    if load is None:
        foot, hang, radius = np.zeros(3), _UNKNOWN_HANG_M, _UNKNOWN_RADIUS_M
    else:
        foot = rotation @ load.foot
        hang, radius = -float(foot[2]), load.radius + length(foot[:2])
    goal = Pose(spot - foot + 0.003 * UP, rotation)
    check_target(arm.info, goal.position, "The hand's place at")

    here = arm.pose.position
    carried = np.linalg.norm(obstacles[:, :2] - here[:2], axis=1) < radius + 0.01
    obstacles = obstacles[~(carried & (obstacles[:, 2] > here[2] - hang - 0.01))]
    goal = goal.at([*goal.position[:2], max(goal.position[2], lowest_height(goal, obstacles))])
    height = max(travel_height(here, goal.position, obstacles, hang, radius), spot[2] + hang + 0.03)
    try:
        _travel(arm, goal, height, None)
        if not arm.holding:
            return {"reached": False, "stop_reason": "dropped", "released": False}
        _move(arm, "descend", goal, _SET_DOWN, must_reach=False)
        gap = max(0.0, float(arm.pose.position[2] + foot[2] - spot[2]))
        arm.context.caller.status = "release"
        arm.grip(min(arm.info.max_opening, arm.state.opening + 0.03))
        _move(arm, "retreat", _up(arm, 0.08), _TRAVEL, must_reach=False)
    except _FellShort as short:
        return short.report | {"released": False}
    except Stopped as stopped:
        solved = stopped.reason == "task_solved"
        return {"reached": solved, "stop_reason": stopped.reason, "released": not arm.holding}
    return {"reached": True, "stop_reason": "reached", "released": True, "drop_m": gap}


def _travel(arm: Arm, goal: Pose, height: float, opening: float | None) -> None:
    """Come to rest above `goal` without going below `height` on the way."""
    height = min(height, arm.info.high[2])
    if arm.pose.position[2] < height - _TRAVEL.tolerance:
        _move(arm, "rise", _up(arm, height - arm.pose.position[2]), _TRAVEL)
    above = goal.at([*goal.position[:2], height])
    arrival = _move(arm, "travel", above, _ARRIVE, opening, must_reach=False)
    if arrival.distance > _TRAVEL.tolerance:
        raise _FellShort("travel", arrival)


def _up(arm: Arm, rise: float) -> Pose:
    return arm.pose.moved(min(rise, arm.info.high[2] - arm.pose.position[2]) * UP)


def _move(
    arm: Arm,
    phase: str,
    goal: Pose,
    servo: Servo,
    opening: float | None = None,
    *,
    must_reach: bool = True,
) -> Motion:
    arm.context.caller.status = phase
    motion = arm.move(goal, servo, opening)
    if reason := arm.context.caller.stop_reason:
        raise Stopped(reason)
    if must_reach and not motion.reached:
        raise _FellShort(phase, motion)
    return motion
