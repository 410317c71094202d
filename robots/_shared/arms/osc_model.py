"""A Panda alone under robosuite's operational-space controller, for predicting its joints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np

from robots._shared.simulation.mujoco_pose import placed, pose_of
from rpent.body import ArmBody
from rpent.geometry.pose import Pose, turn_between
from rpent.geometry.vectors import Array

# robosuite's gains for the hand and for the posture. Both are critically damped.
_GAIN, _POSTURE_GAIN = 150.0, 10.0
# Five times the simulator's step, which costs about 0.01 rad of accuracy.
_STEP_S = 0.01

Command = Callable[[Any, Pose, Pose], Pose]
"""From the model's data, the hand's pose and a setpoint to the goal that the controller gets."""


class OscModel:
    """Has the inertia and joints of the simulator's arm, and nothing to collide with."""

    def __init__(
        self, model: Any, data: Any, joints: Sequence[int], body: ArmBody, command: Command
    ) -> None:
        spec = mujoco.MjSpec()
        spec.compiler.degree, spec.option.timestep = False, _STEP_S
        # robosuite's links have such large inertias that air drag slows a turn by a third.
        spec.option.density, spec.option.viscosity = model.opt.density, model.opt.viscosity
        link, frames = spec.worldbody, [pose_of(data.body(model.jnt_bodyid[j])) for j in joints]
        for joint, offset, frame in zip(joints, body.offsets, frames, strict=False):
            link, dof = link.add_body(**placed(Pose.from_matrix(offset))), model.jnt_dofadr[joint]
            link.add_joint(
                axis=model.jnt_axis[joint],
                range=model.jnt_range[joint],
                armature=model.dof_armature[dof],
                damping=model.dof_damping[dof],
                frictionloss=model.dof_frictionloss[dof],
            )
            own = model.jnt_bodyid[joint]
            carried = model.body_rootid[own + 1 :] == model.body_rootid[own]
            hand = own + 1 + np.flatnonzero(carried) if joint == joints[-1] else []
            for part in (own, *hand):
                if model.body_mass[part] and model.body_weldid[part] >= own:
                    centre = Pose(data.xipos[part], data.ximat[part].reshape(3, 3))
                    mass = link.add_body(**placed(frame.inverse.carrying(centre)))
                    mass.mass, mass.inertia = model.body_mass[part], model.body_inertia[part]
                    mass.explicitinertial, mass.ipos = True, (0, 0, 0)
        link.add_site(**placed(Pose.from_matrix(body.offsets[-1])))
        motors = [model.actuator_trnid[:, 0].tolist().index(joint) for joint in joints]
        self._torques = model.actuator_ctrlrange[motors, 1]
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._rest, self._command, self._substeps = body.rest, command, 1

    @property
    def pose(self) -> Pose:
        return pose_of(self._data.site(0))

    @property
    def joints(self) -> Array:
        return np.array(self._data.qpos)

    def reset(self, joints: Array, tick_s: float) -> None:
        self._substeps = round(tick_s / _STEP_S)
        self._data.qpos, self._data.qvel = joints, 0
        mujoco.mj_step1(self._model, self._data)

    def step(self, setpoint: Pose) -> None:
        model, data, count = self._model, self._data, len(self._rest)
        goal = self._command(data, self.pose, setpoint)
        jacobian, inertia = np.zeros((6, count)), np.zeros((count, count))
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], 0)
        mujoco.mj_fullM(model, inertia, data.qM)
        # The matrices change little within a control step, so they are made once.
        yielding = np.linalg.solve(inertia, jacobian.T)
        mobility = jacobian @ yielding + 1e-9 * np.eye(6)
        nullspace = (np.eye(count) - jacobian.T @ np.linalg.solve(mobility, yielding.T)) @ inertia
        # robosuite leaves out the coupling between position and orientation.
        mobility[:3, 3:] = mobility[3:, :3] = 0
        push = jacobian.T @ np.linalg.inv(mobility)
        damping = 2 * _GAIN**0.5 * push @ jacobian + 2 * _POSTURE_GAIN**0.5 * nullspace
        stiffness = _GAIN * push @ jacobian + _POSTURE_GAIN * nullspace
        here, start = self.pose, data.qpos.copy()
        error = np.concatenate(
            [goal.position - here.position, turn_between(here.rotation, goal.rotation)]
        )
        torque = _GAIN * push @ error + _POSTURE_GAIN * nullspace @ (self._rest - start)
        for _ in range(self._substeps):
            feedback = stiffness @ (data.qpos - start) + damping @ data.qvel
            wanted = torque - feedback + data.qfrc_bias
            data.qfrc_applied = np.minimum(np.maximum(wanted, -self._torques), self._torques)
            mujoco.mj_step2(model, data)
            mujoco.mj_step1(model, data)
