"""Taking hold of an object, and setting it down."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rpent.geometry.pose import Pose
from rpent.geometry.vectors import UP, Array, vector
from skills.manipulation.grasp import Grasp
from skills.motion.arm import Arm
from skills.motion.clearance import lowest_height
from skills.motion.limits import check_target
from skills.motion.load import Load
from skills.motion.route import (
    ARRIVE,
    TRAVEL,
    above,
    attempt,
    leg,
    load_extent,
    travel,
    without_load,
)
from skills.motion.servo import Servo
from skills.perception.blob import Blob

CLOSE_IN = Servo(tolerance=0.004, turn_tolerance=0.1, lead=0.04, touches=2)
CLOSE_ENOUGH_M = 0.015
"""An approach that ends this near its goal still grasps."""
_SET_DOWN = replace(CLOSE_IN, lead=0.03, touches=1)


def pick(arm: Arm, blob: Blob, grasp: Grasp, obstacles: Array, lift: float) -> dict[str, Any]:
    """Travel over the scene, descend, close and lift."""
    check_target(arm.info, grasp.pose.position, "The grasp at")

    def legs() -> dict[str, Any]:
        travel(arm, grasp.pose, obstacles, grasp.opening, floor=blob.top + 0.035)
        leg(arm, "descend", grasp.pose, CLOSE_IN, within=CLOSE_ENOUGH_M)
        return close_and_lift(arm, blob, lift, centred=grasp.kind != "rim")

    return attempt(legs) | {"holding": arm.holding}


def close_and_lift(arm: Arm, blob: Blob | None, lift: float, *, centred: bool) -> dict[str, Any]:
    """Close on an object and note where it sits. A `centred` one ends up between the fingers."""
    arm.context.caller.status = "close"
    arm.grip(0.0)
    load = None
    if blob is not None:
        foot = arm.pose.to_local(vector([*blob.centre, blob.support]))
        load = Load(foot * [1, not centred, 1], blob.radius, blob.height)
    arm.hand.load = load if arm.holding else None
    if lift and arm.holding:
        leg(arm, "lift", above(arm, lift), replace(TRAVEL, tolerance=0.015), within=np.inf)
    return {"reached": arm.holding, "stop_reason": "reached" if arm.holding else "empty_grasp"}


def place(
    arm: Arm, spot: Array, rotation: Array, obstacles: Array, entry: Array | None = None
) -> dict[str, Any]:
    """Carry the load over the scene, lower its foot to `spot` or until it touches, and let go.

    With `entry`, that vector is the last leg, and the hand leaves along it too.
    """
    foot = np.zeros(3) if arm.hand.load is None else rotation @ arm.hand.load.foot
    goal = Pose(spot - foot + 0.003 * UP, rotation)
    check_target(arm.info, goal.position, "The hand's place at")
    obstacles = without_load(arm, obstacles)
    if entry is not None:
        check_target(arm.info, goal.position - entry, "The start of the entry at")
    elif rotation[2, 2] < -0.95:
        goal = goal.at(
            [
                *goal.position[:2],
                max(goal.position[2], lowest_height(goal, obstacles, arm.info.gripper)),
            ]
        )
    door = goal if entry is None else goal.moved(-entry)

    def legs() -> dict[str, Any]:
        travel(arm, door, obstacles, floor=spot[2] + load_extent(arm, rotation)[0] + 0.03)
        if not arm.holding:
            return {"reached": False, "stop_reason": "dropped"}
        if entry is None:
            leg(arm, "descend", goal, _SET_DOWN, within=np.inf)
        else:
            leg(arm, "descend", door, ARRIVE, within=0.03)
            leg(arm, "enter", goal, CLOSE_IN, within=0.04)
        gap = max(0.0, float(arm.pose.position[2] + foot[2] - spot[2]))
        arm.context.caller.status = "release"
        arm.grip(min(arm.info.max_opening, arm.state.opening + 0.03))
        leg(arm, "retreat", above(arm, 0.08) if entry is None else door, TRAVEL, within=np.inf)
        return {"reached": True, "stop_reason": "reached", "drop_m": gap}

    outcome = attempt(legs)
    return outcome | {"released": bool(arm.hand.opening)}
