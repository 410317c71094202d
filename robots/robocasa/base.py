"""The mobile base under a tool's control."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from robots.robocasa.actions import BASE_FRICTION, spun
from rpent.episode.context import Context
from rpent.errors import Stopped
from rpent.geometry.pose import wrapped
from rpent.geometry.vectors import Array, length, vector
from skills.motion.arm import Arm

# The base turns about a point this far behind `robot0_base_pos`.
_PIVOT_M = 0.21
# Farther than this off its course, it turns on the spot.
_OFF_COURSE_RAD = 0.3
_SLOWEST, _SPEED_PER_M, _TURN_FRICTION, _TURN_PER_RAD = 0.04, 2.5, 0.11, 2.0
# It has stalled if it gets no farther than this, in metres or radians, in this many steps.
_STALL, _STALL_STEPS = 0.003, 10
_AT_REST, _BRAKING_STEPS = 0.0003, 12


class Base:
    """Reads the mobile base's position (m) and yaw (rad), and drives it."""

    def __init__(self, context: Context, gripper: int) -> None:
        self._context = context
        self._arm = Arm(context)
        self._opening = self._arm.opening_for(gripper)
        self._track = [self._place()]

    @property
    def xy(self) -> Array:
        return self._track[-1][:2]

    @property
    def yaw(self) -> float:
        return float(self._track[-1][2])

    def drive(self, command: Callable[[], Array | None], max_steps: int) -> str:
        """Follow `command` until it gives None, then come to rest. Returns the `stop_reason`."""
        try:
            reason = self._follow(command, max_steps)
            for _ in range(_BRAKING_STEPS if self._context.ticks else 0):
                self._step(np.zeros(3))
                if self._progress(1) < _AT_REST:
                    break
        except Stopped as stopped:
            return stopped.reason
        return reason

    def toward(self, target: Array, tolerance: float) -> Array | None:
        """The command that faces a point (2,) and closes in, or None once it is near enough."""
        offset = spun(target - self.xy, -self.yaw)
        distance = length(offset)
        if distance <= tolerance:
            return None
        bearing = math.atan2(offset[1], offset[0] + _PIVOT_M)
        turn = math.copysign(min(1.0, _TURN_FRICTION + _TURN_PER_RAD * abs(bearing)), bearing)
        if abs(bearing) > _OFF_COURSE_RAD:
            return vector([0, 0, turn])
        speed = min(1.0, BASE_FRICTION + _SLOWEST + _SPEED_PER_M * (distance - tolerance))
        return vector([*offset * speed / distance, turn])

    def report(self, reason: str) -> dict[str, Any]:
        start = self._track[0]
        return {
            "reached": reason == "reached",
            "stop_reason": reason,
            "start_pos": start[:2],
            "base_pos": self._context.state.shown["robot0_base_pos"],
            "base_yaw": self.yaw,
            "moved": length(self.xy - start[:2]),
            "holding": self._arm.holding,
        }

    def _follow(self, command: Callable[[], Array | None], max_steps: int) -> str:
        # A hand that starts out pressed against something may be pulled away.
        limit = max(self._arm.info.max_force, 1.2 * self._arm.state.force)
        while (speeds := command()) is not None:
            ticks = self._context.ticks
            if self._arm.state.force > limit:
                return "force_limit"
            if speeds.any() and ticks >= _STALL_STEPS and self._progress(_STALL_STEPS) < _STALL:
                return "stalled"
            if ticks == max_steps:
                return "max_steps"
            self._step(speeds)
        return "reached"

    def _step(self, speeds: Array) -> None:
        robot = self._context.episode.robot
        try:
            self._context.advance(lambda: robot.step("robot.drive", speeds, self._opening))
        finally:
            self._track.append(self._place())
            if self._context.ticks:
                self._arm.note_grip(self._opening)

    def _place(self) -> Array:
        shown = self._context.state.shown
        return vector([*shown["robot0_base_pos"][:2], shown["robot0_base_yaw"]])

    def _progress(self, steps: int) -> float:
        change = self._track[-1] - self._track[-1 - steps]
        return max(length(change[:2]), abs(wrapped(change[2])))
