"""A model of an arm whose joints follow its IK, for predicting its moves."""

from __future__ import annotations

import math
from collections.abc import Callable

from robots._shared.arms.kinematics import Kinematics
from robots._shared.arms.prediction import Moves
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array

Command = Callable[[Pose, Array, Pose], Array]
"""From the hand's pose, the joints and a setpoint to the joints' targets. It may refuse."""


def undamped(moves: Moves) -> Moves:
    """The moves with no limit on their end speed.

    A `ServoedArm` has no momentum, so the damping that such a limit adds would make it oscillate.
    """
    return [(goal, {**servo, "end_speed": math.inf}) for goal, servo in moves]


class ServoedArm:
    """Its joints arrive at their targets within each control step."""

    def __init__(self, kinematics: Kinematics, arm: str, joints: Array, command: Command) -> None:
        self._kinematics, self._arm, self._command = kinematics, arm, command
        self.joints, self.pose = joints, kinematics.pose(arm, joints)

    def step(self, setpoint: Pose) -> None:
        self.joints = self._command(self.pose, self.joints, setpoint)
        self.pose = self._kinematics.pose(self._arm, self.joints)
