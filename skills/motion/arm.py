"""One arm under a skill's control: straight servoed moves, and the fingers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rpent.body import FRANKA_HAND
from rpent.episode.context import Context
from rpent.errors import Refused, Stopped
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, capped
from rpent.robot import ArmState, Setpoint
from skills.motion.servo import Servo, StraightMove

ALREADY_HOLDING = "The hand already holds something. Call place or release first."
# Where nothing tells when the fingers rest, this share of the longest wait is enough.
_UNFELT_SHARE = 0.4


@dataclass(frozen=True)
class Motion:
    """How a move ended."""

    stop_reason: str
    distance: float
    angle: float
    reached: bool
    peak_force: float | None
    contact_force: float = FRANKA_HAND.contact_force

    def report(self) -> dict[str, Any]:
        report = {"reached": self.reached, "stop_reason": self.stop_reason}
        if self.peak_force is None:
            return report
        return report | {
            "contact": self.peak_force > self.contact_force,
            "peak_force_n": round(self.peak_force, 1),
        }


@dataclass(frozen=True, eq=False)
class Load:
    """What a hand holds."""

    foot: Array
    """The middle of the object's underside, in the hand's frame."""
    radius: float
    """How far the object extends from its upright axis."""
    height: float = 0.0
    """0 if it is not known."""


@dataclass
class _Hand:
    """What is remembered of a hand from call to call."""

    opening: float | None = None
    load: Load | None = None


class Arm:
    """Moves one arm's hand and fingers through a tool's `Context`."""

    def __init__(self, context: Context, name: str | None = None) -> None:
        self.context = context
        self.name = context.arm_name(name)
        self.info = context.info.arms[self.name]
        self.hand: _Hand = context.episode.scratch.setdefault(f"hand/{self.name}", _Hand())

    @property
    def state(self) -> ArmState:
        return self.context.state.arms[self.name]

    @property
    def pose(self) -> Pose:
        return self.state.pose

    @property
    def holding(self) -> bool:
        """Whether something keeps the fingers from closing as far as they were told to."""
        if self.hand.opening is None:
            return False
        if not self.context.info.senses_opening:
            return self.hand.opening == 0
        gripper = self.info.gripper
        closed = gripper.held_gap if self.hand.load is None else gripper.carried_gap
        slack = closed if self.hand.opening == 0 else 0.01
        return self.state.opening > self.hand.opening + slack

    @property
    def felt_holding(self) -> bool | None:
        """`holding` for a result: None where closed fingers cannot feel whether they are empty."""
        return None if self.holding and not self.context.info.senses_opening else self.holding

    def require_empty(self) -> None:
        if self.holding:
            raise Refused(ALREADY_HOLDING)

    def opening_for(self, gripper: int) -> float | None:
        """The gap that RPent's -1, 0 or +1 asks for."""
        return {-1: self.info.max_opening, 0: None, 1: 0.0}[gripper]

    def move(self, goal: Pose, servo: Servo, opening: float | None = None) -> Motion:
        """Go straight to `goal`, position and orientation together.

        It ends with `stop_reason` "reached", "stalled", "force_limit" or "max_steps", or with the
        reason of a stop from outside. After such a stop every later move ends at once.
        """
        forces = [self.state.force]
        try:
            self.context.check_path(self.name, goal)
            regrip = opening is not None and opening != self.hand.opening
            reason = self._servo(goal, servo, opening, forces)
            if regrip and reason == "reached" and not self._fingers_at(opening):
                self.grip(opening, pose=goal)
        except Stopped as stopped:
            reason = stopped.reason
        distance, angle = self.pose.apart_from(goal)
        near = distance <= servo.tolerance and angle <= servo.turn_tolerance
        peak = max(forces[1:] or forces) if self.context.info.senses_force else None
        return Motion(
            reason,
            distance,
            angle,
            reason == "reached" or near,
            peak,
            self.info.gripper.contact_force,
        )

    def grip(
        self, opening: float | None, steps: int | None = None, pose: Pose | None = None
    ) -> bool:
        """Hold the hand still and work the fingers, for `steps` or else until they rest.

        Returns whether `steps` ran out while the fingers were still closing.
        """
        pose = pose or self.pose
        gaps = [self.state.opening]
        travel_s = self.info.gripper.travel_s
        wait_s = travel_s if self.context.info.senses_opening else _UNFELT_SHARE * travel_s
        for _ in range(steps or self._ticks(wait_s)):
            ahead = capped(pose.position - self.pose.position, self.info.max_lead)
            self._tick(pose.at(self.pose.position + ahead), opening)
            gaps.append(self.state.opening)
            if steps is None and self._fingers_rest(opening, gaps):
                break
        return steps is not None and gaps[-2] - gaps[-1] > 0.0005

    def note_grip(self, opening: float | None) -> None:
        """Remember the gap that a control step has just asked of the fingers, if it asked one."""
        if opening is not None:
            self.hand.opening = opening
            if not self.holding:
                self.hand.load = None

    def permitted(self, pose: Pose) -> Pose:
        """As much of a step as the safety layer allows: it refuses, and shortens nothing."""
        here, info, pace = self.pose, self.info, self.state.pace
        ahead = here.step_toward(pose, pace * info.max_lead, pace * info.max_turn)
        low, high = np.minimum(info.low, here.position), np.maximum(info.high, here.position)
        return ahead.at(np.clip(ahead.position, low, high))

    def _servo(self, goal: Pose, servo: Servo, opening: float | None, forces: list[float]) -> str:
        move = StraightMove(self.pose, goal, servo, self.info, self.context.info.tick_s)
        while not (ending := move.ending(self.pose)):
            self._tick(move.setpoint(self.pose), opening)
            forces.append(self.state.force)
        return ending

    def _tick(self, pose: Pose, opening: float | None) -> None:
        before = self.context.ticks
        if self.context.info.guarded:
            pose = self.permitted(pose)
        try:
            self.context.tick({self.name: Setpoint(pose, opening)})
        finally:
            if self.context.ticks > before:
                self.note_grip(opening)

    def _fingers_at(self, opening: float | None) -> bool:
        return opening is None or (opening > 0 and abs(self.state.opening - opening) < 0.006)

    def _fingers_rest(self, opening: float | None, gaps: list[float]) -> bool:
        if not self.context.info.senses_opening:
            return False
        recent = gaps[-1 - self._ticks(0.1) :]
        still = len(gaps) > len(recent) and max(recent) - min(recent) < 0.0005
        if still and self._fingers_at(opening):
            return True
        # Fingers that squeeze an object stay put for a while after they are told to open.
        closed_in = gaps[0] - gaps[-1] > 0.002
        return still and (closed_in or len(gaps) > self._ticks(0.5))

    def _ticks(self, seconds: float) -> int:
        return max(2, round(seconds / self.context.info.tick_s))
