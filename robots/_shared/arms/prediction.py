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

    pose: Pose
    joints: Array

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
    path, ends, refusal = [arm.joints], [], None
    for goal, servo in moves:
        move = StraightMove(arm.pose, goal, Servo(**servo), info, tick_s)
        try:
            admit(goal)
            while not (ending := move.ending(arm.pose)):
                arm.step(move.setpoint(arm.pose))
                path.append(arm.joints)
        except Refused as refused:
            ending, refusal = "refused", str(refused)
        ends.append(len(path) - 1)
        if ending != "reached":
            return Prediction(vector(path), ends, arm.pose.apart_from(goal), refusal)
    return Prediction(vector(path), ends)
