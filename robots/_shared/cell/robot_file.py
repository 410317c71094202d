"""RPent's YAML for a cell of two Franka arms, with an optional `safety` section."""

# ruff: noqa: RUF012 - every Section is a pydantic model, which copies its defaults

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from robots._shared.cell.cell_file import (
    FARTHEST_M,
    USUAL_REST,
    CellFile,
    Joints,
    Pose6,
    WorkspaceSection,
    check_corners,
)
from robots._shared.cell.devices import Cameras, Devices, Section
from robots._shared.cell.names import ARMS, CAMERAS, FRAME
from robots._shared.safety.joint_health import Thresholds
from robots._shared.safety.limits import Box
from rpent.arguments import Number, Xy, Xyz
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector

EXAMPLE = Path(__file__).parents[2] / "dual_franka" / "config" / "example.yaml"

T = TypeVar("T")
Pair = Annotated[list[T], Field(min_length=2, max_length=2)]
"""The left arm's value, then the right's."""
Four = Annotated[list[T], Field(min_length=4, max_length=4)]


class Workspace(WorkspaceSection):
    """Each arm's rest joints in radians, and the bounds on its hand's pose."""

    joint_reset_qpos: Pair[Joints] = [USUAL_REST] * 2
    target_ee_pose: Pair[Pose6] | None = None
    ee_pose_limit_min: Pair[Pose6]
    ee_pose_limit_max: Pair[Pose6]


class JointHealth(Section):
    """The file's `joint_health` section: each arm's thresholds."""

    thresholds: dict[Literal["left", "right"], Thresholds] = {}


class Validity(Section):
    """The depth range and the box within which a camera's measurements are trusted."""

    depth_m: Xy
    right_base_xyz_min: Xyz
    right_base_xyz_max: Xyz

    @model_validator(mode="after")
    def _is_a_box(self) -> Self:
        corners = vector(self.right_base_xyz_min), vector(self.right_base_xyz_max)
        check_corners(*corners, "right_base_xyz")
        if not 0 <= self.depth_m[0] < self.depth_m[1] <= 20:
            raise ValueError("depth_m must be the nearest, then the farthest depth, in metres")
        return self


class ProjectionView(Section):
    """Ties a depth camera to the key of its calibration."""

    raw_key: str | None = None
    calibration_key: str
    display_name: str | None = None


class Transform(Section):
    """A (4, 4) homogeneous transform, with its translation in metres."""

    model_config = ConfigDict(extra="ignore")

    matrix: Four[Four[Number]]

    @model_validator(mode="after")
    def _is_rigid(self) -> Self:
        matrix = vector(self.matrix)
        turn = matrix[:3, :3]
        rigid = np.allclose(turn.T @ turn, np.eye(3), atol=0.005) and np.linalg.det(turn) > 0
        if not rigid or not np.allclose(matrix[3], [0, 0, 0, 1]):
            raise ValueError("matrix must be a rotation and a shift, with a last row of 0 0 0 1")
        if not 0.25 <= np.linalg.norm(matrix[:3, 3]) <= FARTHEST_M:
            raise ValueError(f"the bases must be 0.25 to {FARTHEST_M:g} metres apart")
        return self


class BaseFrames(Section):
    """The pose of the left arm's base in the frame of the right arm's base."""

    model_config = ConfigDict(extra="ignore")

    T_right_base_left_base: Transform


class Perception(Section):
    """The file's `perception` section: calibrations, valid depth ranges and the arms' bases."""

    calibration: dict[str, str] = {}
    projection_views: dict[str, ProjectionView] = {}
    localization_validity: dict[str, Validity] = {}
    base_frames: BaseFrames

    @model_validator(mode="after")
    def _every_box_has_a_camera(self) -> Self:
        keys = [self._key(camera) for camera in CAMERAS]
        for key in self.localization_validity.keys() - set(keys):
            raise ValueError(f"localization_validity.{key} is not one of {', '.join(keys)}")
        return self

    def validity(self, camera: str) -> Validity | None:
        return self.localization_validity.get(self._key(camera))

    def _key(self, camera: str) -> str:
        view = self.projection_views.get(camera)
        return view.calibration_key if view else f"{camera}_camera"


class RobotFile(CellFile):
    """The robot file of two arms. The right arm's base is the world frame."""

    example = EXAMPLE
    frame = FRAME

    robot: Devices
    cameras: Cameras
    workspace: Workspace
    joint_health: JointHealth = JointHealth()
    perception: Perception

    def bases(self) -> dict[str, Pose]:
        """Each arm's base in the `right_base` frame."""
        matrix = vector(self.perception.base_frames.T_right_base_left_base.matrix)
        # A matrix that was typed with a few digits is not quite a rotation.
        left = Pose.from_quat(matrix[:3, 3], Pose(matrix[:3, 3], matrix[:3, :3]).quat)
        return {"left": left, "right": Pose(np.zeros(3), np.eye(3))}

    def rest(self) -> dict[str, Array]:
        return dict(zip(ARMS, map(vector, self.workspace.joint_reset_qpos), strict=True))

    def boxes(self) -> dict[str, Box]:
        low, high = self.workspace.ee_pose_limit_min, self.workspace.ee_pose_limit_max
        return {arm: Box(self.bases()[arm], low[n], high[n]) for n, arm in enumerate(ARMS)}

    def validity(self, camera: str) -> Validity | None:
        return self.perception.validity(camera)

    def thresholds(self, arm: Any) -> Thresholds:
        return self.joint_health.thresholds.get(arm, Thresholds())
