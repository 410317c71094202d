"""Slows a straight move down before it meets a surface that the scene or the workspace predicts."""

from __future__ import annotations

import numpy as np

from rpent.geometry.hull import Hull
from rpent.geometry.pose import Pose, turn_between, turned
from rpent.geometry.vectors import length, vector
from rpent.robot import ArmInfo, ArmState
from skills.motion.collision import FAR_M, LOAD, Clearance, Shapes, Surroundings

# The hand's corners are about this far from its fingertips.
_LEVER_M = 0.15
# A surface may be this much nearer than it was measured.
_DOUBT_M = 0.004
# A load may hang this far from where it was measured.
_LOAD_DOUBT_M = 0.012
# The shares of a setpoint's lead at which contact is looked for. An arm needs room to brake.
_AHEAD = vector([0, 0.25, 0.5, 0.8, 1.2])


class Brake:
    """Lasts for one move."""

    def __init__(
        self,
        arm: ArmInfo,
        shapes: Shapes,
        around: Surroundings,
        load: Hull | None,
        error: float,
        *,
        wary: bool = True,
    ) -> None:
        """`error` is that of the surroundings' points. If `wary`, a stiff arm stays slow after a
        touch, since what it pushes may run into something else."""
        self._arm, self._shapes, self._around, self._load = arm, shapes, around, load
        self._near = _DOUBT_M + 2 * error
        self._wary, self._touched = wary, False
        self._last: tuple[Pose, float] | None = None
        """Where a stiff arm's hand was at the last step, and how far its setpoint had crept."""
        self.clearances: dict[str, Clearance] = {}
        """Each part's at the last step, from the hand's pose onwards."""

    def share(self, state: ArmState, setpoint: Pose, pace: float = 1.0) -> float:
        """How much of the way to a setpoint to ask for. `pace` scales a stiff arm's creeping."""
        arm, pose = self._arm, state.pose
        shift, turn = (
            setpoint.position - pose.position,
            turn_between(pose.rotation, setpoint.rotation),
        )
        stride = length(shift) + _LEVER_M * length(turn)
        hands = vector(
            [
                Pose(pose.position + s * shift, turned(pose.rotation, s * turn)).matrix
                for s in _AHEAD
            ]
        )
        self.clearances = self._around.of_hand(self._shapes, hands, state.opening, self._load)
        if (body := self._shapes.body) is not None and state.joints is not None:
            jacobian = body.jacobians(body.frames(vector([state.joints])))[0]
            change = np.linalg.lstsq(jacobian, np.concatenate([shift, turn]), rcond=0.02)[0]
            frames = body.frames(state.joints + _AHEAD[:, None] * change)
            self.clearances |= self._around.of_links(self._shapes, frames)
        self._touched &= self._wary or arm.push_lead is None
        self._touched |= state.felt > arm.gripper.contact_force
        if self._touched and arm.push_lead is None:
            return 1.0
        free = 1.0
        for part, each in self.clearances.items():
            doubtful = part == LOAD and self._wary and arm.push_lead is not None
            gaps = each.distances - _LOAD_DOUBT_M * doubtful
            closing = (gaps < min(self._near, FAR_M / 2)) & (gaps < gaps[0] - 0.001)
            if arm.push_lead is not None:
                # The points are too far apart to tell whether a part that grazes them closes in.
                grazing = gaps < (self._near if self._wary else 0.001)
                closing |= grazing & (gaps < gaps[0] + 0.001) & (_AHEAD > 0)
            if closing.any():
                free = min(free, float(_AHEAD[closing.argmax() - 1]) / 1.5)
                # A light thing gives way unfelt.
                self._touched |= arm.push_lead is not None and bool(gaps[0] < 0)
            if arm.push_lead is not None and part != LOAD and gaps[0] < self._near + _DOUBT_M:
                # A part that leaves a surface at full speed can still catch on its edge.
                free = min(free, max(0.0, float(gaps[0])) / max(stride, 1e-9))
        if arm.push_lead is None:
            return min(1.0, max(free, arm.touch_lead / max(stride, 1e-9)))
        return self._stiff_lead(pose, stride, free, pace * arm.push_lead) / max(stride, 1e-9)

    def _stiff_lead(self, pose: Pose, stride: float, free: float, advance: float) -> float:
        """The setpoint creeps on, so a hand that is held back presses harder by small steps."""
        behind = 0.0
        if self._last is not None:
            distance, angle = self._last[0].apart_from(pose)
            behind = max(0.0, self._last[1] - distance - _LEVER_M * angle)
        creeping, room = behind + advance, 0.0 if self._touched else free * stride
        lead = min(stride, max(creeping, room))
        # What a fast hand lags by is no sign that it is held back.
        self._last = pose, min(lead, creeping)
        return lead if stride > 1e-9 else 1e-9
