"""Describes a kind of arm. Its joint limits and link shapes are in its MuJoCo model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rpent.body import Gripper
from rpent.geometry.pose import Pose


@dataclass(frozen=True)
class IkSettings:
    """How the differential IK weighs its tasks, and when it stops."""

    orientation_cost: float
    """In metres per radian."""
    iterations: int
    posture_cost: float = 0.0
    """Above 0, a redundant arm drifts towards its rest posture while the hand travels."""
    limit_margin: float = 0.0
    """How far, in radians, the joints stay from their limits."""
    solved_within: tuple[float, float] = (0.0, 0.0)
    """The IK stops when the hand is this near its goal, in metres and radians."""
    settled_within: float = 0.0
    """It also stops when no joint has moved this far in an iteration."""


@dataclass(frozen=True)
class ArmModel:
    """One kind of arm with its gripper. In a model, a part is named like `left/PART`."""

    build: Callable[[Mapping[str, Pose]], Any]
    """Makes a `mujoco.MjSpec` with an arm at each named base."""
    joints: tuple[str, ...]
    """From the base outwards. The two fingers' joints follow them in the model."""
    links: tuple[str, ...]
    """The bodies from the base to the hand, without the fingers."""
    tcp: str
    """The site between the fingertips."""
    gripper: Gripper
    ik: IkSettings
    shoulder_height: float
    reach: float
    """From the shoulder to the fingertips, with the arm stretched out."""
    easy_reach: float | None = None
    """Beyond this, an arm whose hand points down is nearly straight."""
    home_yaw: float = 0.0
    """The hand's yaw in the base frame, in the middle of the wrist's range."""
