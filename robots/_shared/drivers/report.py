"""The report that an arm's controller sends the env process. It crosses RPC as a dictionary."""

from __future__ import annotations

from dataclasses import dataclass

from robots._shared.drivers.rig import Reading
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array


@dataclass(frozen=True, eq=False)
class ArmReport:
    """One arm's and its gripper's latest measurements, in the arm's base frame."""

    hand: Array
    """(4, 4): the pose of the end effector that is configured in Franka Desk."""
    joints: Array
    joint_velocities: Array
    force: Array
    clock_s: float
    """The arm's own clock, which starts anew with each connection."""
    age_s: float
    moving: bool
    arm_fault: str | None
    gripper_fault: str | None = None
    opening: float = 0.0
    max_opening: float = 0.0
    gripping: bool = False
    """Whether the fingers are still carrying out a command."""
    torques: Array | None = None
    """The external torque at each joint."""

    @property
    def fault(self) -> str | None:
        """Why the arm or its gripper cannot follow commands."""
        return self.arm_fault or self.gripper_fault

    def reading(self, base: Pose) -> Reading:
        """The report in the world frame, given the pose of the arm's base."""
        return Reading(
            pose=base.carrying(Pose(self.hand[:3, 3], self.hand[:3, :3])),
            joints=self.joints,
            joint_velocities=self.joint_velocities,
            opening=self.opening,
            force=base.rotation @ self.force,
            age_s=self.age_s,
            fault=self.fault,
            torques=self.torques,
        )
