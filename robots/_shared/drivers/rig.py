"""The interface of a cell's driver: arms that follow targets, and cameras. A `Guard` wraps it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector


@dataclass(frozen=True, eq=False)
class Reading:
    """One arm as measured, in the world frame."""

    pose: Pose
    """The point between the fingertips."""
    joints: Array
    joint_velocities: Array
    opening: float
    force: Array
    """(3,): the external force on the hand, in newtons."""
    age_s: float = 0.0
    """How long ago this was measured."""
    fault: str | None = None
    """Why the arm or its gripper cannot follow commands. It latches the stop."""
    moving: bool = False
    """Whether a real arm is known to be moving, as it is for a moment after `hold`."""
    torques: Array | None = None
    """A real arm's estimate of the external torque at each joint, in newton metres."""
    contacts: Array | None = None
    """(T, J + 1): a simulator's force on each link, and last on the hand, through the last step."""


@dataclass(frozen=True, eq=False)
class Target:
    """Where one arm should be after a control step. The pose and the joints agree."""

    pose: Pose
    joints: Array
    opening: float
    """The gap between the fingers in metres; 0 squeezes."""
    by_joints: bool = False
    """Whether the joints must be followed. If not, a driver may reach the pose in its own way."""


class Rig(Protocol):
    """A cell's arms and cameras. Opening it must move nothing. A failed device raises `Fault`."""

    simulated: bool
    tick_s: float
    max_opening: float
    versions: Mapping[str, str]

    def read(self) -> Mapping[str, Reading]: ...

    def drive(self, targets: Mapping[str, Target]) -> None:
        """Head for the targets, one for each arm, and return after one control step."""

    def hold(self) -> None:
        """Stop every arm where it is, and keep the grips. Any thread may call, at any time."""

    def recover(self) -> None:
        """Reset the devices' own errors without moving, when the operator clears a stop."""

    def camera_ages(self) -> Mapping[str, float]:
        """The age of each camera's newest frame, in seconds."""

    def capture(self, cameras: Sequence[str]) -> Mapping[str, Frame]:
        """Each camera's newest frame."""

    def close(self) -> None: ...


def give_of(rig: Rig) -> Array:
    """(2,): how far, in metres and radians, friction may keep a hand from its target.

    A rig under impedance control states that as its `give`. Others have none.
    """
    return vector(getattr(rig, "give", (0.0, 0.0)))


def models_of(rig: Rig) -> Mapping[str, str]:
    """The model of each arm, from the rig's optional attribute `models`."""
    return dict(getattr(rig, "models", {}))
