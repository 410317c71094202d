"""The limits that a `Guard` enforces. A refusal quotes a limit by its name here."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.spatial.transform import Rotation

from rpent.arguments import Number
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector


class Limits(BaseModel):
    """A cell's safety limits. Each has a ceiling, so that a wrong unit cannot switch it off."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    max_step_m: Annotated[Number, Field(gt=0, le=0.1)] = 0.03
    """How far a target may be from the hand."""
    max_step_rad: Annotated[Number, Field(gt=0, le=0.5)] = 0.15
    max_speed_m_s: Annotated[Number, Field(gt=0, le=1)] = 0.25
    max_speed_rad_s: Annotated[Number, Field(gt=0, le=2.5)] = 1.2
    max_joint_speed_rad_s: Annotated[Number, Field(gt=0, le=2.5)] = 2.0
    max_call_m: Annotated[Number, Field(gt=0, le=5)] = 2.0
    """How far a hand may travel in one tool call."""
    max_call_rad: Annotated[Number, Field(gt=0, le=20)] = 8.0
    min_arm_gap_m: Annotated[Number, Field(gt=0, le=0.25)] = 0.015
    min_clearance_m: Annotated[Number, Field(gt=0, le=0.1)] = 0.005
    """How far the links stay from the table and from the keep-out boxes."""
    max_state_age_s: Annotated[Number, Field(gt=0, le=2)] = 0.2
    max_camera_age_s: Annotated[Number, Field(gt=0, le=5)] = 0.5
    watchdog_s: Annotated[Number, Field(gt=0, le=60)] = 1.0
    """How long the server may be silent in mid-motion."""


@dataclass(frozen=True, eq=False)
class Box:
    """Where a hand may be, in its arm's base frame: x, y, z, roll, pitch and yaw."""

    base: Pose
    low: Sequence[float]
    high: Sequence[float]

    def excess(self, pose: Pose) -> Array:
        """(6,): how far the pose is outside the box along each axis, or 0."""
        low, high = vector(self.low), vector(self.high)
        offset = self.coordinates(pose) - (low + high) / 2
        offset[3:] = (offset[3:] + math.pi) % math.tau - math.pi
        return vector(np.maximum(np.abs(offset) - (high - low) / 2, 0.0))

    def coordinates(self, pose: Pose) -> Array:
        turn = Rotation.from_matrix(self.base.rotation.T @ pose.rotation, assume_valid=True)
        return vector([*self.base.to_local(pose.position), *turn.as_euler("xyz")])

    def world_bounds(self) -> tuple[Array, Array]:
        """The lowest and highest corner of the world-aligned box around this one."""
        spans = np.meshgrid(*zip(self.low[:3], self.high[:3], strict=True))
        corners = self.base.to_world(np.stack(spans, axis=-1).reshape(-1, 3))
        return corners.min(axis=0), corners.max(axis=0)


@dataclass(frozen=True, eq=False)
class Fixtures:
    """What is fixed in a cell, in the world frame."""

    table_z: float = -np.inf
    keep_out: Mapping[str, Array] = field(default_factory=dict)
    """The corners (8, 3) of each named box. Its edges follow the world's axes."""
