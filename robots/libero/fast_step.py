"""A control step that gives robosuite's states bit for bit, in a fraction of its time.

For each of its 25 substeps robosuite runs the forward dynamics three times, looks joints up by name
and refreshes observables that nobody reads. This loop runs the dynamics once, split around the
controller. The arithmetic is robosuite's own compiled kernels, applied in the same order.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error
from robosuite.utils.numba import jit_decorator

from rpent.geometry.vectors import Array

# From MuJoCo 3.3.6 on, an extra forward pass leaves the solver's warm start alone.
CHECKED_VERSIONS = {"robosuite": ("1.4.0",), "mujoco": ("3.3.7",)}
_NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_SENSOR)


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
        # Only a viewer reads these marks, and clearing them costs a tenth of a physics step.
        model.vis.global_.bvactive = 0
        self._jacobian = np.zeros((6, model.nv))
        self._inertia = np.zeros((model.nv, model.nv))

    def __call__(self, action: Array) -> bool:
        """Run one control step, and return whether the task is solved."""
        model, data, controller = self._model, self._data, self._controller
        position, rotation = data.site_xpos[self._site], data.site_xmat[self._site].reshape(3, 3)
        joints, all_speeds = data.qpos[self._joints], data.qvel
        speeds, bias = all_speeds[self._dofs], data.qfrc_bias[self._dofs]
        motors, fingers = data.ctrl[self._motors], data.ctrl[self._fingers]
        jacobian, inertia, sparse_inertia = self._jacobian, self._inertia, data.qM
        linear, angular = jacobian[:3], jacobian[3:]
        low, high = self._torque_limits
        velocity, pull, wrench = np.empty((3, 6))
        velocities, pulls, wrenches = ((v[:3], v[3:]) for v in (velocity, pull, wrench))
        arm_jacobian = np.empty((len(joints), 6))
        mass, moment = np.empty((3, 3), order="F"), np.empty((3, 3), order="F")
        torques, posture = np.empty((2, len(joints)))

        # The force sensors are read between control steps, so only the last substep needs them.
        model.opt.disableflags |= _NO_SENSORS
        for substep, finger_targets in enumerate(self._finger_targets(action[6])):
            if substep == self._substeps - 1:
                model.opt.disableflags &= ~_NO_SENSORS
            mujoco.mj_step1(model, data)
            if substep == 0:
                self._set_goal(action[:6], position, rotation)
                arguments = (
                    *(self._dofs.start, jacobian, inertia, joints, speeds),
                    *(position, rotation, velocity),
                    *(np.array(controller.goal_pos), np.array(controller.goal_ori)),
                    *(controller.initial_joint, controller.kp, controller.kd),
                    *(arm_jacobian, mass, moment, pull, posture),
                )
            mujoco.mj_jacSite(model, data, linear, angular, self._site)
            mujoco.mj_fullM(model, inertia, sparse_inertia)
            # These products stay with numpy, as in robosuite: numba's BLAS may round otherwise.
            linear.dot(all_speeds, velocities[0])
            angular.dot(all_speeds, velocities[1])
            _controller_terms(*arguments)
            mass.dot(pulls[0], wrenches[0])
            moment.dot(pulls[1], wrenches[1])
            arm_jacobian.dot(wrench, torques)
            torques += bias
            torques += posture
            np.minimum(np.maximum(torques, low, out=torques), high, out=motors)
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
        start = tuple(self._gripper.current_action.tolist())
        commands = _ramp(start, self._gripper.speed * np.sign(command), self._substeps)
        self._gripper.current_action = commands[-1].copy()
        targets: Array = self._finger_bias + self._finger_weight * commands
        return targets


@functools.lru_cache(maxsize=64)
def _ramp(start: tuple[float, ...], change: float, count: int) -> Array:
    """(count, 2): both fingers' commands, which change in opposite directions."""
    ramp = np.empty((count + 1, 2))
    ramp[0], ramp[1:] = start, (-change, change)
    return np.clip(np.cumsum(ramp, axis=0)[1:], -1.0, 1.0)


@jit_decorator  # type: ignore[untyped-decorator]
def _controller_terms(
    first_dof: int,
    full_jacobian: Array,
    full_inertia: Array,
    joints: Array,
    speeds: Array,
    position: Array,
    rotation: Array,
    velocity: Array,
    goal_position: Array,
    goal_rotation: Array,
    rest: Array,
    kp: Array,
    kd: Array,
    jacobian_t: Array,
    mass: Array,
    moment: Array,
    pull: Array,
    posture: Array,
) -> None:
    """The terms of operational-space control, written into the last five arguments.

    They are the arm's Jacobian transposed, the hand's apparent mass and moment of inertia, the
    acceleration towards the goal, and the torques that draw the arm towards the posture `rest`.
    """
    dofs = slice(first_dof, first_dof + len(joints))
    # The memory layouts are those that robosuite passes, since they decide the rounding.
    inertia = np.asfortranarray(full_inertia[dofs, dofs])
    jacobian = np.asfortranarray(full_jacobian[:, dofs])
    _, hand_mass, hand_moment, nullspace = opspace_matrices(
        inertia, jacobian, np.asfortranarray(jacobian[:3]), np.asfortranarray(jacobian[3:])
    )
    turn = orientation_error(goal_rotation, rotation)
    torques = nullspace_torques(inertia, nullspace, rest, joints, speeds)
    # Loops, since numba takes seconds to compile an assignment to a slice.
    for row in range(3):
        pull[row] = (goal_position[row] - position[row]) * kp[row] - velocity[row] * kd[row]
        pull[row + 3] = turn[row] * kp[row + 3] - velocity[row + 3] * kd[row + 3]
        for column in range(3):
            mass[row, column] = hand_mass[row, column]
            moment[row, column] = hand_moment[row, column]
    for joint in range(len(joints)):
        posture[joint] = torques[joint]
        for row in range(6):
            jacobian_t[joint, row] = jacobian[row, joint]


def _span(indices: Any) -> slice:
    """Consecutive indices as a slice, which numpy reads without copying."""
    span = slice(int(indices[0]), int(indices[-1]) + 1)
    assert list(indices) == list(range(span.start, span.stop))
    return span
