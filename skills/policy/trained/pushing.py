"""A push: plain moves bring the fingers down beside the object, and then a policy steers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.fits import directions
from rpent.geometry.pose import Pose, from_yaw_pitch, nearer_twin
from rpent.geometry.vectors import Array, length, vector
from rpent.rl.terms import Situation
from skills.motion import route
from skills.motion.clearance import hand_hits
from skills.motion.limits import check_target
from skills.perception.blob import Blob
from skills.perception.survey import Survey
from skills.perception.tracking import RoundObject
from skills.policy.trained.driver import PolicyRunner

# From the object's side to the fingertips as they come down.
_START_GAP_M = 0.035
_STRAY_POINTS = 5
# Where the hand may come down, as turns from straight behind the object, the best first.
_SIDES = np.radians([0, 20, -20, 40, -40, 60, -60, 90, -90, 120, -120])
# The palm must pass over the object. A gripper's declared shape has this much to spare.
_SPARE_M = 0.008
_RISE_M = 0.1
# Fingers that drag an object downwards jam it against the table, so they creep up with each step.
_CLIMB_M, _MOST_CLIMB_M = 0.0008, 0.004
# With a setpoint no farther ahead than this, a brief jam mostly stays under the force limit.
_LEAD_M = 0.0075
# A hand that points down gets this far beyond its easy reach.
_STRETCH_M = 0.12
_DESCEND = replace(route.ARRIVE, tolerance=0.002)


class Push:
    """One push of one object. Creating it refuses what cannot be pushed, and moves nothing."""

    def __init__(
        self, driver: PolicyRunner, scene: Survey, blob: Blob, xy: Array, camera: str
    ) -> None:
        self._runner, self._hand, self._scene = driver, driver.hand, scene
        self._object = RoundObject(blob)
        self._target = vector([*xy, blob.support + driver.goal.low[2]])
        others = (name for name in self._hand.context.info.cameras if name != camera)
        self._cameras = [camera, *others]
        self._check_object(blob)
        driver.check_trained("The object's centre", self._object.centre)
        check_target(self._hand.info, self._target, "xy")
        self._start = self._start_pose(scene.obstacles[~np.isin(scene.raised, blob.indices)])

    def run(self, tolerance: float, max_steps: int) -> dict[str, Any]:
        report = route.attempt(lambda: self._legs(tolerance, max_steps))
        return report | {"object_xy": self._object.centre, "final_dist_m": self._distance}

    @property
    def _distance(self) -> float:
        return length(self._target[:2] - self._object.centre)

    def _legs(self, tolerance: float, max_steps: int) -> dict[str, Any]:
        hand, ending = self._hand, "reached"
        if self._distance > tolerance:
            route.travel(hand, self._start, self._scene.obstacles, opening=0.0)
            route.leg(hand, "descend", self._start, _DESCEND, within=0.01)
            review = partial(self._review, tolerance)
            ending = self._runner.run(self._target, max_steps, review, _LEAD_M)
            self._withdraw()
        return {"reached": ending == "reached", "stop_reason": ending}

    def _review(self, tolerance: float, now: Situation) -> Situation | str:
        if not self._look():
            return "lost_object"
        if self._distance <= tolerance:
            return "reached"
        centre = self._runner.base.to_local(vector([*self._object.centre, self._target[2]]))
        height = np.clip(now.hand[2] + _CLIMB_M, now.target[2], now.target[2] + _MOST_CLIMB_M)
        return replace(
            now,
            target=vector([*now.target[:2], height]),
            object_centre=centre[:2],
            object_radius=vector([self._object.radius]),
        )

    def _look(self) -> bool:
        """Find the object again, trying first the camera that last showed it."""
        for camera in list(self._cameras):
            frame = self._hand.context.look(camera)
            if frame.depth is None:
                self._cameras.remove(camera)
            elif self._object.follow(frame):
                self._cameras.sort(key=lambda name: name != camera)
                return True
        return False

    def _withdraw(self) -> None:
        """Step back and then rise, since fingers that rose along the object would lift it."""
        hand = self._hand
        away = hand.pose.position[:2] - self._object.centre
        clear = hand.pose.moved([*(0.015 * away / length(away)), 0])
        clear = clear.at(np.clip(clear.position, hand.info.low, hand.info.high))
        route.leg(hand, "withdraw", clear, route.ARRIVE, within=np.inf)
        route.leg(hand, "rise", route.above(hand, _RISE_M), route.TRAVEL, within=np.inf)

    def _check_object(self, blob: Blob) -> None:
        goal, radius = self._runner.goal, self._object.radius
        assert goal.object_radius_m is not None
        palm = self._hand.info.gripper.palm_behind + _SPARE_M
        (least, most), tallest = goal.object_radius_m, goal.low[2] + palm
        on_table = abs(blob.support - self._scene.surface_height(blob.centre)) < 0.01
        fitting = least <= radius <= most and goal.low[2] <= blob.height <= tallest
        if not (self._object.round and fitting and on_table):
            raise Refused(
                f"That object is {'' if self._object.round else 'not '}round, {2 * radius:.3f} m "
                f"wide and {blob.height:.3f} m tall. This skill pushes round ones that stand on "
                f"the table, {2 * least:g} to {2 * most:g} m wide and {goal.low[2]:g} to "
                f"{tallest:.3f} m tall. Nothing moved. Use pick and place."
            )

    def _start_pose(self, others: Array) -> Pose:
        """A free pose behind the object to start from, with the palm across the push."""
        info, centre = self._hand.info, self._object.centre
        push = self._target[:2] - centre
        heading = float(np.arctan2(push[1], push[0]))
        rotation = nearer_twin(from_yaw_pitch(heading), from_yaw_pitch(info.home_yaw))
        for spot in centre - (self._object.radius + _START_GAP_M) * directions(heading + _SIDES):
            inside = (spot >= info.low[:2]).all() and (spot <= info.high[:2]).all()
            pose = Pose(vector([*spot, self._target[2]]), rotation)
            near = length(pose.position - info.shoulder) < (info.easy_reach or np.inf) + _STRETCH_M
            if inside and near and hand_hits(pose, 0.0, others, info.gripper).sum() < _STRAY_POINTS:
                return pose
        raise Refused(
            "The hand cannot get behind that object: it is too far, or something is in the way. "
            "Nothing moved. Use pick and place."
        )
