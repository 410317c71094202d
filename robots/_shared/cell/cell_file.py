"""What every robot file gives, however many arms its cell has."""

# ruff: noqa: RUF012 - every Section is a pydantic model, which copies its defaults

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from robots._shared.cell.devices import CameraSection, RobotSection, Section
from robots._shared.safety.joint_health import Thresholds
from robots._shared.safety.limits import Box, Fixtures, Limits
from rpent.arguments import Angle, Number, Xyz
from rpent.files.yamlfiles import read_yaml
from rpent.geometry.hull import box_corners
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector

FORMAT_VERSION = 1
FARTHEST_M = 3.0
USUAL_REST = [0.0, -0.6, 0.0, -2.2, 0.0, 1.6, 0.785]
"""The hand points down, half a metre over the table."""

Joints = Annotated[list[Angle], Field(min_length=7, max_length=7)]
Pose6 = Annotated[list[Number], Field(min_length=6, max_length=6)]

TABLE_BELOW_BOX_M = 0.005
"""A file with no `table_z` has its table this far below the hands' bounds."""


class KeepOut(Section):
    """A box that no part of an arm may enter, by two opposite corners in the world frame."""

    xyz_min: Xyz
    xyz_max: Xyz

    @model_validator(mode="after")
    def _is_a_box(self) -> Self:
        check_corners(vector(self.xyz_min), vector(self.xyz_max), "xyz")
        return self


class WorkspaceSection(Section):
    """The file's `workspace` section: the bounds on each hand's pose, and what is fixed."""

    ee_pose_limit_min: list[Any]
    ee_pose_limit_max: list[Any]
    table_z: Annotated[Number, Field(ge=-1.5, le=1)] | None = None
    """The height of the table's top in the world frame. Default: just below the hands' bounds."""
    keep_out: dict[str, KeepOut] = {}

    @model_validator(mode="after")
    def _is_a_box(self) -> Self:
        low, high = vector(self.ee_pose_limit_min), vector(self.ee_pose_limit_max)
        check_corners(low, high, "ee_pose_limit")
        if np.abs([low[..., 3:], high[..., 3:]]).max() > 2 * np.pi:
            raise ValueError("the angles of ee_pose_limit must be in radians")
        return self


class CellFile(Section):
    """A whole robot file, validated: one cell's devices, workspace, limits and calibration."""

    example: ClassVar[Path]
    """The file that the twin runs with if none is given."""
    frame: ClassVar[str]
    """The name of the world frame."""

    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    robot: RobotSection
    cameras: CameraSection
    workspace: WorkspaceSection
    safety: Limits = Limits()

    @classmethod
    def read(cls, path: Path | None) -> Self:
        return read_yaml(path or cls.example, cls, FORMAT_VERSION)

    @abstractmethod
    def bases(self) -> dict[str, Pose]:
        """Each arm's base in the world frame."""

    @abstractmethod
    def rest(self) -> dict[str, Array]:
        """Each arm's rest joints."""

    @abstractmethod
    def boxes(self) -> dict[str, Box]:
        """Where each hand may be."""

    @abstractmethod
    def thresholds(self, arm: Any) -> Thresholds:
        """When an arm's joint health is a warning, or critical."""

    def validity(self, camera: str) -> Section | None:
        """Where a camera's measurements are trusted, if the file bounds that."""
        return None

    def robotiq_strokes(self) -> dict[str, float]:
        """The widest gap of each arm that has a Robotiq."""
        grippers = {arm: device.gripper for arm, device in self.robot.by_arm().items()}
        return {arm: each.stroke_m for arm, each in grippers.items() if each.type == "robotiq"}

    def models(self) -> dict[str, str]:
        """The model of each arm for which the file names one."""
        return {arm: device.model for arm, device in self.robot.by_arm().items() if device.model}

    def fixtures(self) -> Fixtures:
        boxes, table_z = self.workspace.keep_out.items(), self.workspace.table_z
        if table_z is None:
            floor = min(box.world_bounds()[0][2] for box in self.boxes().values())
            table_z = float(floor) - TABLE_BELOW_BOX_M
        return Fixtures(table_z, {n: box_corners(box.xyz_min, box.xyz_max) for n, box in boxes})


def check_corners(low: Array, high: Array, name: str) -> None:
    if (low >= high).any():
        raise ValueError(f"every value of {name}_min must be below that of {name}_max")
    if np.abs([low[..., :3], high[..., :3]]).max() > FARTHEST_M:
        raise ValueError(f"{name} must be in metres, within {FARTHEST_M:g} of the base")
