"""The two arms as a `Robot`, on any `Plant`. It knows only what an evaluator shows a policy."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from robots._shared.refusals import check_names, check_numbers
from robots._shared.safety.clearance import ClearanceCheck
from robots._shared.safety.limits import Fixtures, Limits
from robots._shared.versions import installed
from robots.arx_x5 import embodiment
from robots.arx_x5.embodiment import HIGH, IMAGE_SIZE, LOW, MAX_JOINT_STEP, MAX_OPENING_M
from robots.arx_x5.kinematics import Kinematics
from robots.arx_x5.names import ARMS, CAMERAS
from rpent.errors import BadInput, Fault, Refused
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector
from rpent.plant import Plant, Posture
from rpent.robot import ArmState, RobotInfo, RobotState, Setpoint

# Small, since the links' shapes are boxes around them.
_CLEARANCES = Limits(min_arm_gap_m=0.003, min_clearance_m=0.001)


def postures_of(action: Array) -> dict[str, Posture]:
    """Split a native action: the left arm's six joints and grip, and then the right arm's."""
    check_numbers("An ARX X5 action", action, 14)
    halves = zip(ARMS, action.reshape(2, 7), strict=True)
    return {arm: _within_limits(Posture(half[:6], half[6])) for arm, half in halves}


class ArxRobot:
    """One episode of the two arms. The plant is read once after each control step."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._kinematics = Kinematics()
        self._clearance = ClearanceCheck(self._kinematics, Fixtures(embodiment.TABLE_Z), folds=True)
        self._infos = {arm: embodiment.arm_info(arm) for arm in ARMS}
        self._postures = self._read()
        self._targets = {arm: _within_limits(now) for arm, now in self._postures.items()}
        self._moving: set[str] = set()
        self._actions: list[list[float]] = []

    def info(self) -> RobotInfo:
        return RobotInfo(
            task_language=self._plant.instruction(),
            arms=self._infos,
            cameras=CAMERAS,
            tick_s=embodiment.TICK_S,
            senses_depth=False,
            senses_opening=False,
            senses_force=False,
            versions=installed("mujoco", "mink"),
            scene_box=embodiment.SCENE_BOX,
        )

    def state(self) -> RobotState:
        arms = {arm: self._arm_state(arm) for arm in ARMS}
        return RobotState(arms, {f"{arm}_arm": self._shown(arm, arms[arm]) for arm in ARMS})

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        check_names("arm", setpoints, ARMS)
        return self._drive({arm: self._toward(arm, goal) for arm, goal in setpoints.items()})

    def act(self, action: Array) -> RobotState:
        return self._drive(postures_of(action))

    def halt(self) -> None:
        """Hold the arms that moved. A resting arm keeps its target, or it would sag each time."""
        for arm in self._moving:
            here = replace(self._targets[arm], joints=self._postures[arm].joints)
            self._targets[arm] = _within_limits(here)
        self._moving.clear()

    def capture(self, cameras: Sequence[str]) -> dict[str, Frame]:
        check_names("camera", cameras, CAMERAS)
        pictures = self._plant.pictures(cameras)
        for name, rgb in pictures.items():
            if rgb.shape != (*IMAGE_SIZE, 3):
                raise Fault(f"The {name} image is {rgb.shape}. Its calibration is of {IMAGE_SIZE}.")
        return self._kinematics.frames(self._postures, pictures)

    def actions(self) -> list[list[float]]:
        return self._actions

    def _arm_state(self, arm: str) -> ArmState:
        pose = self._kinematics.pose(arm, self._postures[arm].joints)
        return ArmState(pose, self._targets[arm].grip * MAX_OPENING_M)

    def _shown(self, arm: str, state: ArmState) -> dict[str, Any]:
        return {
            "tcp_pose": state.pose.xyz_quat,
            "joint_position": self._postures[arm].joints.tolist(),
            "gripper_command": self._targets[arm].grip,
        }

    def _toward(self, arm: str, goal: Setpoint) -> Posture:
        """The target that takes an arm one step along the straight line to a setpoint."""
        numbers = [*goal.pose.position, *goal.pose.rotation.flat, goal.opening or 0]
        if not np.isfinite(numbers).all():
            raise BadInput(f"The {arm} arm's setpoint is not finite.")
        solved = self._solve(arm, self._postures[arm].joints, goal.pose)
        grip = self._targets[arm].grip if goal.opening is None else goal.opening / MAX_OPENING_M
        return Posture(solved, grip)

    def _solve(self, arm: str, joints: Array, setpoint: Pose) -> Array:
        here, info = self._kinematics.pose(arm, joints), self._infos[arm]
        ahead = here.step_toward(setpoint, info.max_lead, info.max_turn)
        return self._kinematics.solve(arm, ahead, joints)

    def _drive(self, wanted: Mapping[str, Posture]) -> RobotState:
        targets, joints = dict(self._targets), {n: now.joints for n, now in self._postures.items()}
        for arm, goal in wanted.items():
            targets[arm] = self._clipped(arm, goal, joints)
            joints[arm] = targets[arm].joints
        self._plant.drive(targets)
        self._targets, self._postures = targets, self._read()
        self._moving |= wanted.keys()
        action = [
            float(value) for arm in ARMS for value in (*targets[arm].joints, targets[arm].grip)
        ]
        self._actions.append(action)
        self._stepped()
        return replace(self.state(), action=action)

    def _clipped(self, arm: str, goal: Posture, joints: Mapping[str, Array]) -> Posture:
        """As much of a step as keeps every link off the table and off the other arm."""
        goal, start = paced(joints[arm], goal), joints[arm]
        grips = {name: each.grip for name, each in (self._targets | {arm: goal}).items()}
        openings = {name: grip * MAX_OPENING_M for name, grip in grips.items()}
        for end in (goal.joints, *(start + (goal.joints - start) / n for n in (2, 4, 8))):
            with contextlib.suppress(Refused):
                self._clearance.check({**joints, arm: end}, joints, openings, _CLEARANCES)
                return replace(goal, joints=end)
        return _within_limits(replace(goal, joints=start))

    def _stepped(self) -> None:
        """Called after each control step, for a subclass that keeps the score."""

    def _read(self) -> dict[str, Posture]:
        read = self._plant.read()
        postures = {arm: Posture(vector(read[arm].joints), float(read[arm].grip)) for arm in ARMS}
        for arm, now in postures.items():
            if now.joints.shape != LOW.shape or not np.isfinite([*now.joints, now.grip]).all():
                raise Fault(f"The {arm} arm reads joints {now.joints} and grip {now.grip}.")
        return postures


def paced(joints: Array, goal: Posture) -> Posture:
    """Limit a step from `joints`, slowing all alike so that the hand keeps its direction."""
    farthest = float(np.abs(goal.joints - joints).max())
    # The tolerance lets a logged action that is at the limit replay unchanged.
    if farthest > MAX_JOINT_STEP + 1e-9:
        goal = replace(goal, joints=joints + (goal.joints - joints) * MAX_JOINT_STEP / farthest)
    return _within_limits(goal)


def _within_limits(posture: Posture) -> Posture:
    return Posture(np.clip(posture.joints, LOW, HIGH), float(np.clip(posture.grip, 0, 1)))
