"""Predicts straight moves by running the skills' own control law on a model of the arm."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from rpent.errors import Refused
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector
from rpent.robot import ArmInfo, Prediction
from skills.motion.servo import Servo, StraightMove

Moves = Sequence[tuple[Pose, Mapping[str, Any]]]
"""Each move's goal, and the fields of its `Servo`."""


class SimulatedArm(Protocol):
    """An arm alone in the world."""

    @property
    def pose(self) -> Pose: ...

    @property
    def joints(self) -> Array: ...

    def step(self, setpoint: Pose) -> None:
        """Run one control step. Raises `Refused` where a safety layer would."""


def predict(
    arm: SimulatedArm,
    moves: Moves,
    info: ArmInfo,
    tick_s: float,
    admit: Callable[[Pose], None] = lambda goal: None,
) -> Prediction:
    """It ends at the first move that falls short. `admit` may refuse a move before it begins."""
    path, ends, miss = [arm.joints], [], (0.0, 0.0)
    for goal, settings in moves:
        servo, refusal = Servo(**settings), None
        move = StraightMove(arm.pose, goal, servo, info, tick_s)
        try:
            admit(goal)
            while not move.ending(arm.pose):
                arm.step(move.setpoint(arm.pose))
                path.append(arm.joints)
        except Refused as refused:
            refusal = str(refused)
        ends.append(len(path) - 1)
        miss = arm.pose.apart_from(goal)
        if refusal or miss[0] > servo.near_enough or miss[1] > 2 * servo.turn_tolerance:
            return Prediction(vector(path), ends, miss, refusal)
    return Prediction(vector(path), ends, miss)
