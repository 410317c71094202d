"""The robots that run on the twin and keep its score, one for each observation contract."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from robots._shared.arms.prediction import Moves, predict
from robots._shared.arms.servoed import ServoedArm, undamped
from robots._shared.refusals import check_names
from robots.arx_x5.embodiment import MAX_OPENING_M, TICK_S
from robots.arx_x5.names import ARMS, CAMERAS
from robots.arx_x5.robot import ArxRobot
from robots.arx_x5.twin.plant import Twin
from rpent.body import ArmBody
from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector
from rpent.plant import Posture
from rpent.robot import ArmState, Prediction, RobotInfo, RobotState

_REACHING = vector([0, 1.5, 1.3, -1.2, 0, 0])


class ScoredRobot(ArxRobot):
    """The robot under the xpolicylab contract: the agent is not told of success or truncation."""

    def __init__(self, twin: Twin, max_steps: int) -> None:
        super().__init__(twin)
        self._twin, self._max_steps = twin, max_steps
        self._solved = False

    def state(self) -> RobotState:
        return replace(super().state(), solved=self._solved)

    def _stepped(self) -> None:
        in_time = len(self.actions()) <= self._max_steps
        self._solved = self._solved or (in_time and self._twin.solved())


class NativeRobot(ScoredRobot):
    """The robot under the native contract: depth, measured opening, force, and an ending."""

    def info(self) -> RobotInfo:
        return replace(
            super().info(), senses_depth=True, senses_opening=True, senses_force=True, has_body=True
        )

    def body(self, arm: str) -> ArmBody:
        check_names("arm", [arm], ARMS)
        # The home posture is folded against two joint limits, which is a poor starting point for
        # the IK.
        return replace(self._kinematics.arm_body(arm), rest=_REACHING)

    def predict(self, arm: str, joints: Array, moves: Moves, opening: float) -> Prediction:
        def command(here: Pose, joints: Array, setpoint: Pose) -> Array:
            goal = Posture(self._solve(arm, joints, setpoint), opening / MAX_OPENING_M)
            others = {name: now.joints for name, now in self._postures.items()}
            return self._clipped(arm, goal, others | {arm: joints}).joints

        check_names("arm", [arm], ARMS)
        model = ServoedArm(self._kinematics, arm, joints, command)
        return predict(model, undamped(moves), self._infos[arm], TICK_S)

    def state(self) -> RobotState:
        spent = not self._solved and len(self.actions()) >= self._max_steps
        return replace(super().state(), terminated=self._solved, truncated=spent)

    def capture(self, cameras: Sequence[str]) -> dict[str, Frame]:
        check_names("camera", cameras, CAMERAS)
        drawn = {name: self._twin.draw(name, depth=True) for name in cameras}
        measured = {
            arm: replace(self._postures[arm], grip=self._twin.opening(arm) / MAX_OPENING_M)
            for arm in ARMS
        }
        frames = self._kinematics.frames(measured, {name: rgb for name, (rgb, _) in drawn.items()})
        return {name: replace(frame, depth=drawn[name][1]) for name, frame in frames.items()}

    def _arm_state(self, arm: str) -> ArmState:
        pose = super()._arm_state(arm).pose
        joints = self._postures[arm].joints.tolist()
        force, link = self._twin.strongest_force(arm)
        return ArmState(pose, self._twin.opening(arm), force, joints=joints, touching=link)

    def _shown(self, arm: str, state: ArmState) -> dict[str, Any]:
        return super()._shown(arm, state) | {"gripper_opening": state.opening}

    def _drive(self, wanted: Mapping[str, Posture]) -> RobotState:
        if self._solved or len(self.actions()) >= self._max_steps:
            raise Refused("The episode has ended.")
        return super()._drive(wanted)
