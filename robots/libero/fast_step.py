"""A control step that gives robosuite's states bit for bit, in a fraction of its time.

For each of its 25 substeps robosuite runs the forward dynamics three times, looks joints up by name
and refreshes observables that nobody reads. This loop runs the dynamics once, split around the
controller. The arithmetic is robosuite's own compiled kernels, applied in the same order.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from robosuite.utils import control_utils

from rpent.geometry.vectors import Array

# From MuJoCo 3.3.6 on, an extra forward pass leaves the solver's warm start alone.
CHECKED_VERSIONS = {"robosuite": ("1.4.0",), "mujoco": ("3.3.7",)}


def is_checked(versions: Mapping[str, str]) -> bool:
    return all(versions.get(name) in checked for name, checked in CHECKED_VERSIONS.items())


class FastStep:
    """The fast step of one episode. Make a new one after a reset, which replaces the controller."""

    def __init__(self, task: Any) -> None:
        robot = task.robots[0]
        self._task = task
        self._model = model = task.sim.model._model
        self._data = task.sim.data._data
        self._controller = controller = robot.controller
        self._gripper = robot.gripper
        self._substeps = int(task.control_timestep / task.model_timestep)
        self._site = model.site(controller.eef_name).id
        self._joints = _span(controller.qpos_index)
        self._dofs = _span(controller.qvel_index)
        self._motors = _span(robot._ref_joint_actuator_indexes)
        self._fingers = _span([model.actuator(name).id for name in robot.gripper.actuators])
        self._torque_limits = robot.torque_limits
        low, high = model.actuator_ctrlrange[self._fingers].T
        self._finger_bias, self._finger_weight = 0.5 * (high + low), 0.5 * (high - low)
        self._jacobian = np.zeros((6, model.nv))
        self._inertia = np.zeros((model.nv, model.nv))

    def __call__(self, action: Array) -> bool:
        """Run one control step, and return whether the task is solved."""
        model, data, controller = self._model, self._data, self._controller
        position, rotation = data.site_xpos[self._site], data.site_xmat[self._site].reshape(3, 3)
        joints, all_speeds = data.qpos[self._joints], data.qvel
        speeds, bias = all_speeds[self._dofs], data.qfrc_bias[self._dofs]
        motors, fingers = data.ctrl[self._motors], data.ctrl[self._fingers]
        linear, angular = self._jacobian[:3], self._jacobian[3:]
        arm_jacobian, arm_inertia = (
            self._jacobian[:, self._dofs],
            self._inertia[self._dofs, self._dofs],
        )
        low, high = self._torque_limits
        error, velocity, wrench = np.empty(6), np.empty(6), np.empty(6)

        for substep, finger_targets in enumerate(self._finger_targets(action[6])):
            mujoco.mj_step1(model, data)
            if substep == 0:
                self._set_goal(action[:6], position, rotation)
                goal_position = np.array(controller.goal_pos)
                goal_rotation = np.array(controller.goal_ori)
            mujoco.mj_jacSite(model, data, linear, angular, self._site)
            mujoco.mj_fullM(model, self._inertia, data.qM)
            # The memory layouts are those that robosuite passes, since they decide the rounding.
            inertia = np.asfortranarray(arm_inertia)
            jacobian = np.asfortranarray(arm_jacobian)
            _, mass, moment, nullspace = control_utils.opspace_matrices(
                inertia, jacobian, np.asfortranarray(jacobian[:3]), np.asfortranarray(jacobian[3:])
            )
            np.subtract(goal_position, position, out=error[:3])
            error[3:] = control_utils.orientation_error(goal_rotation, rotation)
            linear.dot(all_speeds, velocity[:3])
            angular.dot(all_speeds, velocity[3:])
            pull = error * controller.kp - velocity * controller.kd
            mass.dot(pull[:3], wrench[:3])
            moment.dot(pull[3:], wrench[3:])
            torques = jacobian.T.dot(wrench) + bias
            torques += control_utils.nullspace_torques(
                inertia, nullspace, controller.initial_joint, joints, speeds
            )
            np.minimum(np.maximum(torques, low), high, out=motors)
            fingers[:] = finger_targets
            mujoco.mj_step2(model, data)

        self._task._post_process()
        return bool(self._task._check_success())

    def _set_goal(self, delta: Array, position: Array, rotation: Array) -> None:
        controller = self._controller
        controller.ee_pos, controller.ee_ori_mat = position.copy(), rotation.copy()
        controller.new_update = False
        controller.set_goal(delta)
        controller.new_update = True

    def _finger_targets(self, command: float) -> Array:
        """(substeps, 2): the gripper's command ramps a little on every substep."""
        ramp = np.empty((self._substeps + 1, 2))
        ramp[0] = self._gripper.current_action
        ramp[1:] = np.array([-1.0, 1.0]) * self._gripper.speed * np.sign(command)
        commands = np.clip(np.cumsum(ramp, axis=0)[1:], -1.0, 1.0)
        self._gripper.current_action = commands[-1]
        targets: Array = self._finger_bias + self._finger_weight * commands
        return targets


def _span(indices: Any) -> slice:
    """Consecutive indices as a slice, which numpy reads without copying."""
    span = slice(int(indices[0]), int(indices[-1]) + 1)
    assert list(indices) == list(range(span.start, span.stop))
    return span
