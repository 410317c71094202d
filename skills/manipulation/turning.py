"""Turns a knob about its upright axis."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.pose import Pose, from_axes, turn_between, turned
from rpent.geometry.vectors import UP, Array, Mask, length, vector
from skills.manipulation import strokes
from skills.manipulation.inspecting import look_from_above
from skills.manipulation.strokes import Stroke
from skills.motion.arm import Arm
from skills.motion.collision import Blocked
from skills.motion.route import attempt
from skills.motion.servo import Servo
from skills.perception.scene.knobs import ridge_of
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Knob
from skills.perception.scene.target import Target

_TWISTS, _NEAR_RAD = 5, 0.1
_KNOB_STEP_RAD, _KNOB_ON_RAD, _KNOB_RANGE_RAD = 0.2, 1.2, 3.2
# A knob resists with a torque, which the wrist feels as a large force.
_TWIST = Servo(tolerance=0.01, turn_tolerance=0.12, lead=0.02, brakes=False)


def turn_knob(
    arm: Arm, scene: Scene, target: Target, angle: float | None, *, on: bool = True
) -> dict[str, Any]:
    """Turn by `angle`, anticlockwise from above. Else on is that way, and off back to the stop."""
    thing = target.thing
    assert thing is not None
    wanted = angle if angle is not None else _KNOB_ON_RAD if on else -_KNOB_RANGE_RAD
    report: dict[str, Any] = {"id": thing.id, "turned_rad": 0.0}

    def twists() -> dict[str, Any]:
        knob, stopped = _seen_closer(arm, scene, _meant(scene, target)), False
        for _ in range(_TWISTS):
            left = wanted - report["turned_rad"]
            if stopped:
                # A knob rebounds from a hard twist, so its stop is tried again with a slight one.
                left = math.copysign(min(abs(left), _KNOB_STEP_RAD), left)
            options = list(_twists(knob, left, arm))
            near = np.linalg.norm((scene.obstacles() - knob.position)[:, :2], axis=1) < 0.06
            chosen = strokes.choose(arm, options, near, min(len(options[0].poses), 12))
            if isinstance(chosen, Blocked):
                if not arm.context.moved:
                    raise Refused(f"The knob cannot be turned. {chosen} Nothing moved.")
                return {"stop_reason": "blocked", "blocked_by": chosen.report()}
            scene.forget(_above_foot(knob, scene.space.cloud.xyz))
            followed = strokes.make(arm, chosen, _TWIST)
            gained = float(turn_between(followed.start.rotation, followed.end.rotation)[2])
            before, knob = knob, replace(knob, heading=knob.heading + gained)
            if stopped or followed.ending != "end" or abs(left - gained) >= _NEAR_RAD:
                # The hand turns on a little after the knob has stopped.
                knob = _seen_closer(arm, scene, knob)
                gained += math.remainder(knob.heading - before.heading - gained, math.pi)
            report["turned_rad"] += gained
            if followed.ending == "slipped":
                return {"stop_reason": "dropped"}
            if abs(wanted - report["turned_rad"]) < _NEAR_RAD:
                return {"stop_reason": "reached"}
            # Fingers that sit askew jam as a stop does, so a stop counts when it is met again.
            if stopped and followed.ending != "missed" and abs(gained) < _NEAR_RAD:
                on_enough = not on or report["turned_rad"] > _KNOB_ON_RAD / 2
                return {"stop_reason": "reached" if angle is None and on_enough else "stalled"}
            stopped = followed.ending == "stop" or (stopped and followed.ending == "missed")
        return {"stop_reason": "stalled"}

    return attempt(twists) | report


def _meant(scene: Scene, target: Target) -> Knob:
    """The thing's nearest knob, or else whatever stands out at the pixel."""
    thing = target.thing
    assert thing is not None
    if knobs := [part for part in scene.parts(thing) if isinstance(part, Knob)]:
        return min(knobs, key=lambda knob: length(knob.position - target.xyz))
    points = thing.cloud.xyz
    points = points[np.linalg.norm((points - target.xyz)[:, :2], axis=1) < 0.05]
    if not target.exact or not len(points) or np.ptp(points[:, 2]) < 0.012:
        raise Refused(f"Thing {thing.id} shows no knob. Give a pixel on the knob itself.")
    return ridge_of(points, float(points[:, 2].min()))


def _seen_closer(arm: Arm, scene: Scene, knob: Knob) -> Knob:
    """The knob as it is seen from above. If it is not, as it was."""
    look_from_above(arm, knob.position, 0.1)
    points = scene.space.cloud.xyz
    ridge = points[_above_foot(knob, points) & (points[:, 2] < knob.position[2] + 0.01)]
    return ridge_of(ridge, knob.position[2] - knob.height) if len(ridge) > 30 else knob


def _above_foot(knob: Knob, points: Array) -> Mask:
    """Which points are of the ridge, and so turn."""
    near = np.linalg.norm((points - knob.position)[:, :2], axis=1) < 0.06
    return np.asarray(near & (points[:, 2] > knob.position[2] - knob.height / 2))


def _twists(knob: Knob, angle: float, arm: Arm) -> Iterator[Stroke]:
    depth = min(arm.info.gripper.palm_behind - 0.004, knob.height / 2.5)
    turns = np.linspace(0, angle, math.ceil(abs(angle) / _KNOB_STEP_RAD) + 1)
    across = vector([-math.sin(knob.heading), math.cos(knob.heading), 0])
    for twin, opening in itertools.product((1, -1), (0.06, 0.04)):
        rotation = from_axes(-UP, twin * across)
        poses = [Pose(knob.position - depth * UP, turned(rotation, turn * UP)) for turn in turns]
        yield Stroke("pinch", poses, opening, 0.06 - opening)
