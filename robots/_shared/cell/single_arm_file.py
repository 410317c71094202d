"""RPent's YAML for one Franka arm, with optional `safety` and `joint_health` sections."""

# ruff: noqa: RUF012 - every Section is a pydantic model, which copies its defaults

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.spatial.transform import Rotation

from robots._shared.cell.cell_file import USUAL_REST, CellFile, Joints, Pose6, WorkspaceSection
from robots._shared.cell.devices import (
    ArmDevice,
    CameraDevice,
    CameraSection,
    FrankaModel,
    GripperDevice,
    RemoteController,
    RobotSection,
    Section,
)
from robots._shared.cell.names import (
    EXTERNAL,
    SINGLE_ARM,
    SINGLE_ARM_CAMERAS,
    SINGLE_ARM_FRAME,
    WRIST,
)
from robots._shared.safety.joint_health import Thresholds
from robots._shared.safety.limits import Box
from rpent.errors import BadInput
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector

_ORIGIN = Pose(np.zeros(3), np.eye(3))
# The IK is led to the reset pose in steps of this many metres and radians.
_STEP, _MOST_STEPS = (0.02, 0.1), 200
_REACHED = vector([0.001, 0.005])


class SingleArm(RobotSection):
    """The file's `robot` section: the arm's address and model, its gripper and its control."""

    ip: str
    model: FrankaModel | None = None
    end_effector: GripperDevice
    controller: RemoteController | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_one_arm(cls, content: Any) -> Any:
        if isinstance(content, dict) and "arms" in content:
            raise ValueError("has `arms`, so this file is for --robot dual_franka")
        return content

    def by_arm(self) -> dict[str, ArmDevice]:
        own = {"ip": self.ip, "model": self.model, "controller": self.controller}
        return {SINGLE_ARM: ArmDevice.model_validate(own | {"gripper": self.end_effector})}


class NamedCamera(CameraDevice):
    """A camera under `cameras.devices`."""

    type: str = "realsense"
    main: bool = False
    """Whether RPent's policy takes this as its main image. It has no effect here."""


class SingleArmCameras(CameraSection):
    """The file's `cameras` section. A camera with "wrist" in its name is on the hand."""

    named: dict[str, NamedCamera] = Field(alias="devices", min_length=1)

    @model_validator(mode="after")
    def _one_in_each_role(self) -> Self:
        for role, kind in ((EXTERNAL, "are fixed"), (WRIST, "are on the hand")):
            if len(names := [name for name in self.named if _role(name) == role]) > 1:
                raise ValueError(
                    f"{' and '.join(names)} {kind}, and one arm has only one {role} camera. A "
                    "camera is on the hand if it has 'wrist' in its name"
                )
        return self

    def devices(self) -> dict[str, CameraDevice]:
        found = {_role(name): device for name, device in self.named.items()}
        return {role: found[role] for role in SINGLE_ARM_CAMERAS if role in found}

    def inline(self) -> list[str]:
        return list(self.devices())[:1]


class SingleArmWorkspace(WorkspaceSection):
    """The arm's rest posture, and the bounds on its hand's pose."""

    ee_pose_limit_min: Pose6
    ee_pose_limit_max: Pose6
    joint_reset_qpos: Joints | None = None
    reset_ee_pose: Pose6 | None = None
    """The hand's pose at rest, if the joints are not given."""
    target_ee_pose: Pose6 | None = None


class SingleArmHealth(Section):
    """The file's `joint_health` section."""

    thresholds: Thresholds = Thresholds()


class SingleArmPerception(Section):
    """The file's `perception` section: the calibration file of each camera."""

    calibration: dict[Literal["external", "wrist"], str] = {}


class SingleArmFile(CellFile):
    """The robot file of one arm, whose base is the world frame."""

    example = Path(__file__).parents[2] / "franka" / "config" / "example.yaml"
    frame = SINGLE_ARM_FRAME

    robot: SingleArm
    cameras: SingleArmCameras
    workspace: SingleArmWorkspace
    joint_health: SingleArmHealth = SingleArmHealth()
    perception: SingleArmPerception = SingleArmPerception()

    def bases(self) -> dict[str, Pose]:
        return {SINGLE_ARM: _ORIGIN}

    def rest(self) -> dict[str, Array]:
        joints, pose = self.workspace.joint_reset_qpos, self.workspace.reset_ee_pose
        if joints is None and pose is not None:
            return {SINGLE_ARM: self._joints_at(pose)}
        return {SINGLE_ARM: vector(joints or USUAL_REST)}

    def boxes(self) -> dict[str, Box]:
        bounds = self.workspace.ee_pose_limit_min, self.workspace.ee_pose_limit_max
        return {SINGLE_ARM: Box(_ORIGIN, *bounds)}

    def thresholds(self, arm: Any) -> Thresholds:
        return self.joint_health.thresholds

    def _joints_at(self, pose: list[float]) -> Array:
        """Imports MuJoCo, so only the env process may ask."""
        from robots._shared.arms.franka_models import arm_model
        from robots._shared.arms.kinematics import Kinematics

        goal = Pose(vector(pose[:3]), vector(Rotation.from_euler("xyz", pose[3:]).as_matrix()))
        joints = vector(USUAL_REST)
        arm = Kinematics(self.bases(), {SINGLE_ARM: joints}, arm_model(self.models()))
        for _ in range(_MOST_STEPS):
            hand = arm.pose(SINGLE_ARM, joints)
            if (vector(hand.apart_from(goal)) < _REACHED).all():
                return arm.solve(SINGLE_ARM, goal, joints)
            joints = arm.solve(SINGLE_ARM, hand.step_toward(goal, *_STEP), joints)
        raise BadInput(
            f"The arm cannot reach workspace.reset_ee_pose, {pose}. It is x, y and z in metres, "
            "then roll, pitch and yaw in radians. Or give workspace.joint_reset_qpos."
        )


def _role(name: str) -> str:
    return WRIST if WRIST in name.lower() else EXTERNAL
