"""One arm under a skill's control: straight servoed moves, and the fingers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rpent.body import FRANKA_HAND, HAND
from rpent.episode.context import Context
from rpent.errors import Refused, Stopped
from rpent.geometry.pose import Pose, turn_between, turned
from rpent.geometry.vectors import UP, capped, length, vector
from rpent.robot import ArmState, Setpoint
from skills.motion.braking import Brake
from skills.motion.collision import Blocked, least, nearest_part
from skills.motion.hand import Obstruction, hands_of
from skills.motion.servo import Servo, StraightMove, permitted
from skills.motion.world import shapes_of, surroundings_of
from skills.perception.scene.senses import senses_of

ALREADY_HOLDING = "The hand already holds something. Call place or release first."
# Where nothing tells when the fingers rest, this share of the longest wait is enough.
_UNFELT_SHARE = 0.4
# After the force limit the setpoint goes back by this much more at each step, for this long.
_EASING_M, _EASING_RAD, _EASING_S = 0.0015, 0.01, 0.6
# A knock that is over within a control step ends a move only at this many times its force limit.
_KNOCK = 1.5
_NO_TURN_RAD, _SAG_M, _SAG_GAIN = 0.005, 0.005, 4.0
_SAME_PLACE_M, _SAME_DEPTH_M, _SECOND_TOUCH_PACE = 0.02, 0.0015, 0.4
_AT_LIMIT_RAD, _TOUCHING_M = 0.12, 0.012


@dataclass(frozen=True)
class Motion:
    """How a move ended."""

    stop_reason: str
    distance: float
    angle: float
    reached: bool
    peak_force: float | None
    contact_force: float = FRANKA_HAND.contact_force
    blocked: Blocked | None = None

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = {"reached": self.reached, "stop_reason": self.stop_reason}
        if self.blocked is not None:
            report["blocked_by"] = self.blocked.report()
        if self.peak_force is None:
            return report
        return report | {
            "contact": self.peak_force > self.contact_force,
            "peak_force_n": round(self.peak_force, 1),
        }


class Arm:
    """Moves one arm's hand and fingers through a tool's `Context`."""

    def __init__(self, context: Context, name: str | None = None) -> None:
        self.context = context
        self.name = context.arm_name(name)
        self.info = context.info.arms[self.name]
        self.hand = hands_of(context)[self.name]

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
        forces, blocked = [self.state.force], None
        try:
            self.context.check_path(self.name, goal)
            regrip = opening is not None and opening != self.hand.opening
            reason, blocked = self._servo(goal, servo, opening, forces)
            if regrip and reason == "reached" and not self._fingers_at(opening):
                self.grip(opening, pose=goal)
            self.context.pause()
        except Stopped as stopped:
            reason = stopped.reason
        distance, angle = self.pose.apart_from(goal)
        peak = max(forces[1:] or forces) if self.context.info.senses_force else None
        reached, contact = reason in ("reached", "task_solved"), self.info.gripper.contact_force
        return Motion(reason, distance, angle, reached, peak, contact, blocked)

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
        if steps != 1:
            self.context.pause()
        return steps is not None and gaps[-2] - gaps[-1] > 0.0005

    def note_grip(self, opening: float | None) -> None:
        """Remember the gap that a control step has just asked of the fingers, if it asked one."""
        if opening is not None:
            self.hand.opening = opening
        if self.hand.load is not None and not self.holding:
            self.hand.let_go, self.hand.load = (self.hand.load, self.pose), None

    def permitted(self, pose: Pose) -> Pose:
        """As much of a step as the safety layer allows: it refuses, and shortens nothing."""
        return permitted(self.pose, pose, self.info, self.state.pace)

    def _servo(
        self, goal: Pose, servo: Servo, opening: float | None, forces: list[float]
    ) -> tuple[str, Blocked | None]:
        info = self.context.info
        move = StraightMove(self.pose, goal, servo, self.info, info.tick_s)
        limit = min(servo.max_force or np.inf, self.info.max_force) if info.senses_force else np.inf
        touch = servo.touches * self.info.gripper.contact_force if info.senses_force else np.inf
        # A hand that starts out pressed against something gets a moment to pull away.
        grace = move.window // 2 if forces[0] > min(limit, touch) else 0
        stiff = self.info.push_lead is not None
        brakes = info.senses_depth and (servo.brakes or stiff)
        brake = self.brake(wary=servo.brakes) if brakes else None
        level = self.pose.rotation if self.pose.apart_from(goal)[1] < _NO_TURN_RAD else None
        while not (ending := move.ending(self.pose)):
            force = max(self.state.force, self.state.felt / _KNOCK)
            again = self._back_at_obstruction(goal, limit)
            touching = self.state.felt > self.info.gripper.contact_force
            pressing = force > min(limit, touch) or (again and touching)
            if pressing and len(forces) > grace + 1:
                blocked = self._blocked()
                if limit <= touch or stiff:
                    self.ease_off(goal, min(limit, touch), opening)
                return "force_limit", blocked
            setpoint = move.setpoint(self.pose)
            pace = _SECOND_TOUCH_PACE if again else 1.0
            if brake is not None and (share := brake.share(self.state, setpoint, pace)) < 1:
                distance, angle = self.pose.apart_from(setpoint)
                setpoint = self.pose.step_toward(setpoint, share * distance, share * angle)
                move.slowed(share)
                if stiff:
                    move.persist()
                if stiff and touching and level is not None:
                    # A hand that sags and tilts as it pushes wedges the thing against the table.
                    sag = np.clip(_SAG_GAIN * move.back_to_line(self.pose)[2], 0, _SAG_M)
                    setpoint = Pose(setpoint.position + sag * UP, level)
            self._tick(setpoint, opening)
            forces.append(self.state.felt)
        blocked = self._blocked() if ending == "stalled" else None
        if stiff and ending != "reached":
            self.ease_off(goal, 0.0, opening)
        return ending, blocked

    def brake(self, *, wary: bool = True) -> Brake:
        context, load = self.context, self.hand.load.hull if self.hand.load else None
        scene, points = senses_of(context).scene, None
        if wary and self.info.push_lead is not None:
            points = np.concatenate([scene.obstacles(), *scene.set_down()])
        shapes, around = shapes_of(context, self.name), surroundings_of(context, self.name, points)
        return Brake(self.info, shapes, around, load, scene.space.cloud.error, wary=wary)

    def _back_at_obstruction(self, goal: Pose, limit: float) -> bool:
        """Whether the hand is pushing on where it met no smaller a force limit before."""
        met, here = self.hand.obstruction, self.pose.position
        if met is None or limit > met.limit or length(here - met.pose.position) > _SAME_PLACE_M:
            return False
        inwards = (goal.position - here) @ met.direction > 0
        there = (here - met.pose.position) @ met.direction > -_SAME_DEPTH_M
        return bool(inwards and there)

    def ease_off(self, goal: Pose, limit: float, opening: float | None = None) -> None:
        """Go back the way that the hand came, until it no longer presses.

        `limit` is the force at which it has stopped, or 0 if that was not the reason.
        """
        here, contact = self.pose, self.info.gripper.contact_force
        way, turn = goal.position - here.position, turn_between(here.rotation, goal.rotation)
        if limit and length(way) > 1e-6:
            self.hand.obstruction = Obstruction(here, way / length(way), limit)
        back = Pose(here.position - way, turned(here.rotation, -turn))
        for count in range(1, self._ticks(_EASING_S)):
            if self.state.force < min(limit / 2 or contact, contact):
                break
            self._tick(here.step_toward(back, count * _EASING_M, count * _EASING_RAD), opening)

    def _blocked(self) -> Blocked | None:
        """Why the hand has stopped: a contact, or a joint at the end of its range."""
        state, body = self.state, shapes_of(self.context, self.name).body
        felt = state.felt > self.info.gripper.contact_force
        if body is not None and state.joints is not None and not felt:
            room = np.abs(body.limits - vector(state.joints)[:, None]).min(axis=1)
            if room.min() < _AT_LIMIT_RAD:
                return Blocked(f"joint {room.argmin() + 1}")
        if not self.context.info.senses_depth:
            return None
        brake = self.brake()
        brake.share(state, self.pose)
        parts = {n: c for n, c in brake.clearances.items() if state.touching in (None, n)}
        if parts and least(parts)[0] < _TOUCHING_M:
            return nearest_part(parts)
        return Blocked(state.touching or HAND, self.pose.position) if felt else None

    def _tick(self, pose: Pose, opening: float | None) -> None:
        before = self.context.ticks
        if self.context.info.guarded:
            pose = self.permitted(pose)
        try:
            self.context.tick({self.name: Setpoint(pose, opening)})
        finally:
            if self.context.ticks > before:
                self.hand.trace.append(self.state)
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
