"""The safety layer of an env process. Every command to a rig passes through it, unchanged or not
at all."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robots._shared.arms.kinematics import Kinematics
from robots._shared.drivers.rig import Reading, Rig, Target, give_of
from robots._shared.safety.clearance import ClearanceCheck
from robots._shared.safety.interlock import Interlock
from robots._shared.safety.limits import Box, Fixtures, Limits
from rpent.errors import Fault, Refused, describe
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose, turn_between, turned
from rpent.geometry.vectors import Array, vector

# A servo wanders a little on its way, so a call may travel this much more than it asked for.
_CALL_SLACK = vector([0.002, 0.01])
# Less movement than this is sensor noise, which must not add up to travel.
_NOISE = vector([0.001, 0.005])
# A target is reachable if the IK brings the hand this near to it (m, rad).
_IN_REACH = vector([0.003, 0.03])
# A path is checked ahead of time at points this far apart.
_PATH_SPACING = vector([0.03, 0.2])
# A target this near the hand asks it to stay where it is.
_STAYING = vector([0.0002, 0.001])
# A hand that moves this many times faster than allowed is not following its commands.
_RUNAWAY = 1.5
# The wait for the arms to brake must be shorter than the server's timeout for a halt.
_LONGEST_BRAKING_S, _POLL_S = 5.0, 0.01
_ROUNDING = 1e-6
_AXES = ("x", "y", "z", "roll", "pitch", "yaw")


def apart(one: Pose, other: Pose) -> Array:
    """(2,): the distance and the angle between two poses."""
    return vector(one.apart_from(other))


@dataclass
class _Odometer:
    """How far a hand has moved and turned in the current call."""

    mark: Pose
    total: Array

    def advance(self, pose: Pose) -> None:
        if ((step := apart(self.mark, pose)) > _NOISE).any():
            self.mark, self.total = pose, self.total + step


class Guard:
    """Checks each command to a rig against the limits, and refuses one that would pass them."""

    def __init__(
        self,
        rig: Rig,
        kinematics: Kinematics,
        boxes: Mapping[str, Box],
        limits: Limits,
        fixtures: Fixtures | None = None,
    ) -> None:
        self.rig = rig
        self.kinematics = kinematics
        self.boxes = boxes
        self.limits = limits
        self.interlock = Interlock(rig, limits.watchdog_s)
        self._clearance = ClearanceCheck(kinematics, fixtures or Fixtures())
        self._odometers: dict[str, _Odometer] = {}
        self._last: Mapping[str, Target] = {}

    def check_path(self, arm: str, goal: Pose) -> None:
        """Refuse a straight move now if a limit would end it on the way."""
        with self.interlock.serving():
            readings = self._admit()
            start = readings[arm].pose
            self._check_box(arm, goal, start)
            at_rest = _NOISE * (not self.rig.simulated)
            self._check_call(arm, goal, start, _CALL_SLACK if self.interlock.in_motion else at_rest)
            self._check_line(arm, goal, readings)

    def rehearse_path(self, arm: str, goal: Pose, readings: Mapping[str, Reading]) -> None:
        """Like `check_path`, but for a prediction in which the arms are at `readings`."""
        self._check_box(arm, goal, readings[arm].pose)
        self._check_line(arm, goal, readings)

    def rehearse_step(
        self, arm: str, target: Target, readings: Mapping[str, Reading], travelled: Array
    ) -> None:
        """Refuse a step as `step` would, after the hand had `travelled` (m, rad) to `readings`."""
        self._check_box(arm, target.pose, readings[arm].pose)
        so_far = self._odometers[arm].total if self.interlock.in_motion else 0
        self._cap_call(arm, so_far + travelled, _CALL_SLACK)
        self._check_joints(arm, target, readings[arm].joints)
        self._check_clearance({arm: target}, readings)

    def step(self, targets: Mapping[str, Target]) -> None:
        """Run one control step, or refuse it. A step with an uncertain result latches the stop."""
        with self.interlock.serving():
            before = self._admit()
            for arm, target in targets.items():
                if target is not self._last.get(arm):
                    self._check_target(arm, target, before[arm])
            self._check_clearance(targets, before)
            self.interlock.safety().check()
            if not self.interlock.in_motion:
                self._odometers = {n: _Odometer(r.pose, np.zeros(2)) for n, r in before.items()}
            self.interlock.in_motion, self.interlock.paused, self._last = True, False, targets
            try:
                self.rig.drive(targets)
                self._check_result(before, self.rig.read())
            except Exception as error:  # noqa: BLE001 - whatever it was, the arms must stop
                self.interlock.stop(f"The result of a motion is uncertain. {describe(error)}")
            if self.interlock.safety().stopped:
                # A stop may have reached the rig just ahead of this step's targets.
                self.rig.hold()

    def halt(self) -> None:
        """End the current call's motion, and wait for the arms to come to rest."""
        self.interlock.in_motion, self._last = False, {}
        self.rig.hold()
        deadline = time.monotonic() + _LONGEST_BRAKING_S
        while any(arm.moving for arm in self.rig.read().values()) and time.monotonic() < deadline:
            time.sleep(_POLL_S)

    def capture(self, cameras: Sequence[str]) -> Mapping[str, Frame]:
        with self.interlock.serving():
            ages = self.rig.camera_ages()
            if problem := self._stale_camera({camera: ages[camera] for camera in cameras}):
                self.interlock.stop(problem)
                raise Fault(problem)
            return self.rig.capture(cameras)

    def preview(self, cameras: Sequence[str]) -> Mapping[str, Frame]:
        """The cameras' fresh frames, for a live view. There are none while real arms move, since a
        capture would delay the next control step and reset the watchdog."""
        if self.interlock.in_motion and not self.rig.simulated:
            return {}
        with self.interlock.serving():
            ages, oldest = self.rig.camera_ages(), self.limits.max_camera_age_s
            return self.rig.capture([camera for camera in cameras if ages[camera] <= oldest])

    def check_sensors(self) -> None:
        """Stop and refuse if a sensor is unfit. A robot that is only stopped or disabled passes."""
        if problem := self._unfit(self.rig.read()):
            self.interlock.stop(problem)
            raise Refused(problem)

    def close(self) -> None:
        self.interlock.close()
        with contextlib.suppress(Fault):
            self.rig.hold()

    def _admit(self) -> Mapping[str, Reading]:
        self.interlock.safety().check()
        readings = self.rig.read()
        if problem := self._unfit(readings):
            self.interlock.stop(problem)
            self.interlock.safety().check()
        return readings

    def _unfit(self, readings: Mapping[str, Reading]) -> str | None:
        return self._unfit_arm(readings) or self._stale_camera(self.rig.camera_ages())

    def _unfit_arm(self, readings: Mapping[str, Reading]) -> str | None:
        ages = {f"{arm} arm's state": reading.age_s for arm, reading in readings.items()}
        faults = " ".join(reading.fault for reading in readings.values() if reading.fault)
        return faults or self._stale(ages, "max_state_age_s")

    def _stale_camera(self, ages: Mapping[str, float]) -> str | None:
        named = {f"{camera} camera's newest frame": age for camera, age in ages.items()}
        return self._stale(named, "max_camera_age_s")

    def _stale(self, ages: Mapping[str, float], name: str) -> str | None:
        limit = getattr(self.limits, name)
        for what, age in ages.items():
            if not age <= limit:
                return f"The {what} is {age:.2f} s old; {name} is {limit:g}."
        return None

    def _check_target(self, arm: str, target: Target, reading: Reading) -> None:
        self._check_box(arm, target.pose, reading.pose)
        step = apart(reading.pose, target.pose)
        self._cap(f"The {arm} hand's step would be", step, "max_step_m", "max_step_rad")
        # An arm that lags is not sped up by a target that has hardly moved.
        if last := self._last.get(arm):
            step = np.minimum(step, apart(last.pose, target.pose))
        speed = step / self.rig.tick_s
        self._cap(f"The {arm} hand's speed would be", speed, "max_speed_m_s", "max_speed_rad_s")
        self._check_call(arm, target.pose, reading.pose, _CALL_SLACK + give_of(self.rig))
        self._check_joints(arm, target, reading.joints)

    def _check_joints(self, arm: str, target: Target, joints: Array) -> None:
        low, high = self.kinematics.ranges[arm].T
        miss = apart(self.kinematics.pose(arm, target.joints), target.pose)
        if (miss > _IN_REACH).any() or (target.joints < low).any() or (target.joints > high).any():
            raise Refused(
                f"The {arm} arm is at the end of its reach or of a joint's range. "
                "Move back, or call recover_joint_posture."
            )
        fastest = np.abs(target.joints - joints).max(keepdims=True) / self.rig.tick_s
        self._cap(f"A joint of the {arm} arm would turn at", fastest, "max_joint_speed_rad_s")

    def _check_box(self, arm: str, goal: Pose, now: Pose) -> None:
        """Refuse a goal outside the box, unless it is no farther out than the hand is now."""
        box = self.boxes[arm]
        if (excess := box.excess(goal)).max() <= _ROUNDING:
            return
        for axis in np.flatnonzero(excess > box.excess(now) + _ROUNDING).tolist():
            value = box.coordinates(goal)[axis]
            low, high = box.world_bounds()
            raise Refused(
                f"The {arm} hand would leave its workspace box: {_AXES[axis]} would be "
                f"{value:.4f} in its base frame, and ee_pose_limit is {box.low[axis]:g} to "
                f"{box.high[axis]:g}. In world coordinates, stay between "
                f"{low.round(3).tolist()} and {high.round(3).tolist()}."
            )

    def _check_call(self, arm: str, goal: Pose, now: Pose, slack: Array) -> None:
        so_far = self._odometers[arm] if self.interlock.in_motion else _Odometer(now, np.zeros(2))
        self._cap_call(arm, so_far.total + apart(so_far.mark, goal), slack)

    def _cap_call(self, arm: str, total: Array, slack: Array) -> None:
        what = f"The {arm} hand's total motion in this call would be"
        self._cap(what, total, "max_call_m", "max_call_rad", slack=slack)

    def _check_line(self, arm: str, goal: Pose, readings: Mapping[str, Reading]) -> None:
        start, joints = readings[arm].pose, {n: r.joints for n, r in readings.items()}
        openings = {name: reading.opening for name, reading in readings.items()}
        turn = turn_between(start.rotation, goal.rotation)
        count = math.ceil(((apart(start, goal) - _STAYING) / _PATH_SPACING).max())
        for share in np.linspace(0, 1, count + 1)[1:]:
            position = start.position + share * (goal.position - start.position)
            pose = Pose(position, turned(start.rotation, share * turn))
            onward = joints | {arm: self.kinematics.solve(arm, pose, joints[arm])}
            self._clearance.check(onward, joints, openings, self.limits)
            joints = onward

    def _check_clearance(self, targets: Mapping[str, Target], now: Mapping[str, Reading]) -> None:
        before = {arm: reading.joints for arm, reading in now.items()}
        after, openings = dict(before), {arm: reading.opening for arm, reading in now.items()}
        for arm, target in targets.items():
            openings[arm] = max(openings[arm], target.opening)
            if target.by_joints or (apart(now[arm].pose, target.pose) > _STAYING).any():
                after[arm] = target.joints
        self._clearance.check(after, before, openings, self.limits)

    def _check_result(self, before: Mapping[str, Reading], after: Mapping[str, Reading]) -> None:
        if problem := self._unfit_arm(after):
            raise Fault(problem)
        for arm, reading in after.items():
            self._odometers[arm].advance(reading.pose)
            speed = apart(before[arm].pose, reading.pose)[0] / self.rig.tick_s
            if not speed <= _RUNAWAY * self.limits.max_speed_m_s:
                raise Fault(
                    f"The {arm} hand moved at {speed:.2f} m/s; max_speed_m_s is "
                    f"{self.limits.max_speed_m_s:g}."
                )

    def _cap(self, what: str, values: Array, *names: str, slack: Array | None = None) -> None:
        for index, (value, name) in enumerate(zip(values, names, strict=True)):
            limit = getattr(self.limits, name)
            if not value <= limit + _ROUNDING + (0 if slack is None else slack[index]):
                raise Refused(f"{what} {value:.4g}; {name} is {limit:g}. Ask for less at a time.")
