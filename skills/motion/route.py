"""Moves made of several legs, which stay clear of the scene and say where they fell short."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rpent.errors import Stopped
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import UP, Array, length, vector
from skills.motion.arm import Arm, Motion
from skills.motion.clearance import travel_height
from skills.motion.servo import Servo

TRAVEL = Servo(tolerance=0.025, turn_tolerance=np.pi, max_steps=300)
ARRIVE = Servo(tolerance=0.006, turn_tolerance=0.04, max_steps=300)
# Assumed of a load that no grasp has measured.
_UNKNOWN_HANG_M, _UNKNOWN_RADIUS_M = 0.1, 0.05


class FellShort(Exception):
    """A leg of a route did not reach its goal. `phase` names the leg."""

    def __init__(self, phase: str, motion: Motion) -> None:
        self.report = {"reached": False, "stop_reason": motion.stop_reason, "phase": phase}
        self.report["final_dist_m"] = motion.distance
        if motion.blocked is not None:
            self.report["blocked_by"] = motion.blocked.report()


def attempt(legs: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The result of `legs`, or else of the leg that fell short or was stopped."""
    try:
        return legs()
    except FellShort as short:
        return short.report
    except Stopped as stopped:
        return {"reached": stopped.reason == "task_solved", "stop_reason": stopped.reason}


def leg(
    arm: Arm, phase: str, goal: Pose, servo: Servo, opening: float | None = None, *, within: float
) -> Motion:
    """One straight move, which falls short if it ends farther than `within` from its goal."""
    arm.context.caller.status = phase
    motion = arm.move(goal, servo, opening)
    if reason := arm.context.caller.stop_reason:
        raise Stopped(reason)
    if motion.distance > within:
        raise FellShort(phase, motion)
    return motion


def above(arm: Arm, rise: float) -> Pose:
    return arm.pose.moved(min(rise, arm.info.high[2] - arm.pose.position[2]) * UP)


def load_extent(arm: Arm, rotation: Array) -> tuple[float, float]:
    """How far the fingers and their load reach below the fingertips, and around them."""
    load = arm.hand.load
    if not arm.holding:
        return arm.info.gripper.tip_beyond, arm.state.opening / 2
    if load is None:
        return _UNKNOWN_HANG_M, _UNKNOWN_RADIUS_M
    feet = np.array([arm.pose.rotation @ load.foot, rotation @ load.foot])
    return max(0.01, -float(feet[:, 2].min())), load.radius + length(feet[1, :2])


def without_load(arm: Arm, obstacles: Array) -> Array:
    """The scene's points less those of what the hand holds."""
    if not arm.holding:
        return obstacles
    (hang, radius), here = load_extent(arm, arm.pose.rotation), arm.pose.position
    near = np.linalg.norm(obstacles[:, :2] - here[:2], axis=1) < radius + 0.01
    return vector(obstacles[~(near & (obstacles[:, 2] > here[2] - hang - 0.01))])


def travel(
    arm: Arm, goal: Pose, obstacles: Array, opening: float | None = None, floor: float = -np.inf
) -> None:
    """Come to rest above `goal`, turned as it is, passing over the obstacles and over `floor`."""
    extent = load_extent(arm, goal.rotation)
    height = max(
        travel_height(arm.pose, goal, obstacles, *extent, arm.info.gripper), floor, goal.position[2]
    )
    height = min(height, arm.info.high[2])
    if arm.pose.position[2] < height - TRAVEL.tolerance:
        leg(arm, "rise", above(arm, height - arm.pose.position[2]), TRAVEL, within=0.05)
    leg(arm, "travel", goal.at([*goal.position[:2], height]), ARRIVE, opening, within=0.03)
