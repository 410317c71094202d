"""The control law of one straight move. It runs on the robot, and on the models that predict it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rpent.geometry.pose import Pose, turn_between, turned
from rpent.geometry.vectors import Array, capped, length
from rpent.robot import ArmInfo

# A move has stalled when neither of its errors, nor their sum, shrinks by this in this time.
_STALL_M, _STALL_S = 0.0007, 0.4
_METRES_PER_RADIAN = 0.1
# A hand that has been at its goal for this many control steps has arrived, however it drifts.
_MOST_PASSES = 3
# A move that is to end slowly aims short by this share of its last step.
_DAMPING = 0.7
# A fast turn can swing the hand off its line, so it slows, to this share at this distance.
_SLOWEST_TURN, _STRAY_M = 0.2, 0.016
# Near the goal, a slowly growing push overcomes friction and the weight of a load.
_CREEP_WITHIN_M, _CREEP_RATE, _CREEP_MAX_M = 0.02, 0.2, 0.012


@dataclass(frozen=True)
class Servo:
    """How a move is made, and when it is over."""

    tolerance: float = 0.012
    turn_tolerance: float = 0.05
    lead: float = 0.05
    """How far the setpoint may run ahead of the hand. Less is slower, and pushes less hard."""
    turn_lead: float = 0.5
    max_steps: int = 150
    max_force: float | None = None
    touches: float = math.inf
    """Stop at this many times the force at which the gripper feels a contact."""
    brakes: bool = True
    """Whether it slows before the surfaces that the scene predicts. A stiff arm always does."""
    end_speed: float = math.inf
    """A hand that is faster than this, in metres a second, has not arrived: it would overshoot."""

    @property
    def near_enough(self) -> float:
        """A route goes on from a move that stalls within this many metres of its goal."""
        return max(2 * self.tolerance, 0.015)


class StraightMove:
    """Leads a hand along the line from `start` to `goal`, turning it on the way."""

    def __init__(self, start: Pose, goal: Pose, servo: Servo, arm: ArmInfo, tick_s: float) -> None:
        self._start, self._goal, self._servo, self._gain = start.position, goal, servo, arm.gain
        self.lead = min(servo.lead, arm.max_lead)
        self._turn_lead = min(servo.turn_lead, arm.max_turn)
        self.window = max(2, round(_STALL_S / tick_s))
        """The control steps without progress that make a stall."""
        self._creep = np.zeros(3)
        self._errors: list[Array] = []
        self.steps = 0.0
        self._share = 1.0
        self._passes, self._stride = 0, np.zeros(3)
        self._last, self._end_stride = start.position, servo.end_speed * tick_s
        if arm.push_lead is not None:
            # A stiff arm stops where it is told to.
            self._end_stride = math.inf

    def ending(self, pose: Pose) -> str | None:
        """Why the move is over with the hand here, if it is. Call it once before each step."""
        distance, angle = pose.apart_from(self._goal)
        arc, errors = _METRES_PER_RADIAN * angle, self._errors
        errors.append(np.array([distance + arc, distance, arc]))
        self._stride, self._last = pose.position - self._last, pose.position
        calm = length(self._stride) <= self._end_stride
        if distance <= self._servo.tolerance and angle <= self._servo.turn_tolerance:
            self._passes += 1
            return "reached" if calm or self._passes > _MOST_PASSES else None
        least = min(_STALL_M, self.lead / 4) * (self._share + 1) / 2
        if self._passes and distance > errors[-2][1] + least / self.window:
            # It is still swinging past its goal, and will come back.
            self.persist()
        if len(errors) > self.window and max(errors[-1 - self.window] - errors[-1]) < least:
            return "stalled"
        return "max_steps" if self.steps >= self._servo.max_steps else None

    def slowed(self, share: float) -> None:
        """Only this share of the last setpoint was asked for, so only that counts as a step."""
        self.steps -= 1 - share
        self._share = share

    def persist(self) -> None:
        """The steps so far do not count towards a stall."""
        del self._errors[:-1]

    def back_to_line(self, pose: Pose) -> Array:
        """The offset (3,) from the hand to the nearest point of its line."""
        return _ahead_on_line(self._start, self._goal.position, pose.position, 0) - pose.position

    def setpoint(self, pose: Pose) -> Pose:
        goal, errors, here = self._goal, self._errors, pose.position
        slow = len(errors) > 2 and errors[-2][0] - errors[-1][0] < 0.001
        if slow and errors[-1][1] < _CREEP_WITHIN_M:
            self._creep = capped(self._creep + _CREEP_RATE * (goal.position - here), _CREEP_MAX_M)
        aim = _ahead_on_line(self._start, goal.position, here, self.lead) - here
        if self._end_stride < math.inf and errors[-1][1] < self.lead:
            aim = aim - _DAMPING * self._stride
        share = 1 - (1 - _SLOWEST_TURN) * min(1.0, length(self.back_to_line(pose)) / _STRAY_M)
        turn = self._gain * turn_between(pose.rotation, goal.rotation)
        self.steps, self._share = self.steps + 1, 1.0
        return Pose(
            here + capped(self._gain * aim + self._creep, self.lead),
            turned(pose.rotation, capped(turn, share * self._turn_lead)),
        )


def permitted(here: Pose, setpoint: Pose, arm: ArmInfo, pace: float) -> Pose:
    """As much of a step as a safety layer allows."""
    ahead = here.step_toward(setpoint, pace * arm.max_lead, pace * arm.max_turn)
    low, high = np.minimum(arm.low, here.position), np.maximum(arm.high, here.position)
    return ahead.at(np.clip(ahead.position, low, high))


def _ahead_on_line(start: Array, end: Array, position: Array, lead: float) -> Array:
    """The point of the line that is `lead` beyond `position`, or its end."""
    span = end - start
    total = length(span)
    if total < 1e-6:
        return end
    return start + span * min(
        1.0, max(0.0, (float((position - start) @ span) / total + lead) / total)
    )
