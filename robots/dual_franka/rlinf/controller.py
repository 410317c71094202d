"""Extends RLinf's controller of one arm with a stop and with faults that latch.

Its impedance control is unchanged. Our own `Controller` wraps it and drives the gripper.
"""

from __future__ import annotations

import functools
from typing import Any

import franky
import numpy as np
from rlinf.envs.realworld.franka import franky_controller
from rlinf.envs.realworld.franka.franka_robot_state import FrankaRobotState

from robots._shared.cell.devices import ArmDevice, Control
from robots._shared.drivers.controller import Controller
from robots._shared.drivers.franky_arm import FrankaArm
from rpent.errors import Fault
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector

Stock: Any = franky_controller.FrankyController


class ArmController(Stock):  # type: ignore[misc]
    """RLinf's arm controller with our additions. It runs as a Ray actor on the arm's node."""

    def __init__(self, name: str, device: ArmDevice, control: Control) -> None:
        super().__init__(device.ip)
        self._arm = _TrackedArm(self, name, device.ip, control)
        self._backend = Controller(name, device, self._arm).backend()

    def ask(self, method: str, *args: Any) -> Any:
        """Call any RPC method of our own `Controller`."""
        return {**self._backend.methods, **self._backend.immediate}[method](*args)

    # RLinf calls the methods below.

    def move_tcp_pose(self, pose: Array) -> None:
        self._arm.follow(pose)

    def get_state(self) -> FrankaRobotState:
        hand = self._arm.report().hand
        return FrankaRobotState(tcp_pose=vector(Pose(hand[:3, 3], hand[:3, :3]).xyz_quat))

    def is_robot_up(self) -> bool:
        return True

    def clear_errors(self) -> None:
        """Do nothing, since only the operator may clear a fault."""

    def cleanup(self) -> None:
        self._backend.close()

    def _build_gripper(self, **_: object) -> None:
        """Build none, since RLinf's driver would close and open the fingers on connecting."""

    def _safe_join(self) -> None:
        """Wait for the motion. RLinf's version hides a reflex, and the arm would drive on."""
        self._robot.join_motion()


class _TrackedArm(FrankaArm):
    """An arm whose motions are those of RLinf's controller."""

    def __init__(self, stock: Any, name: str, ip: str, control: Control) -> None:
        self._stock = stock
        super().__init__(name, ip, control)

    def follow(self, pose: Array) -> None:
        """Start following `pose`, a position and a quaternion, and return at once."""
        self._orders.put(functools.partial(self._follow, pose))

    def _connect(self) -> None:
        """Take over RLinf's connection the first time, and open a new one after that."""
        if self._state is None:
            self._robot, limits = self._stock._robot, self._control
            self._robot.set_collision_behavior(limits.reflex_torque_nm, limits.reflex_force_n)
            self._poll()
        else:
            self._stock._robot = None
            super()._connect()
            self._stock._robot = self._robot

    def _follow(self, pose: Array) -> None:
        if self._may_track(instead_of=self._stock._tracker):
            Stock.move_tcp_pose(self._stock, pose)

    def _aim(self, joints: Array) -> None:
        ranges = franky_controller.JOINT_LIMITS_LOWER, franky_controller.JOINT_LIMITS_UPPER
        if (np.clip(joints, *ranges) != joints).any():
            raise Fault("RLinf would change its target to fit a Panda's joint ranges")
        if self._may_track(instead_of=self._stock._cart_tracker):
            self._stock.move_joints(joints)

    def _may_track(self, instead_of: object) -> bool:
        """Whether the arm has no fault. Ask first: RLinf's tracker clears errors on start."""
        if instead_of is not None:
            self._stop()
        self._poll()
        return self.report().arm_fault is None

    def _stop(self) -> None:
        stock = self._stock
        tracking = stock._tracker or stock._cart_tracker
        stock._tracker = stock._cart_tracker = None
        stock._prev_target_q = stock._prev_cart_target_xyz = None
        if tracking and self._robot is not None and self._robot.is_in_control:
            self._robot.move(franky.TorqueStopMotion(), asynchronous=True)
