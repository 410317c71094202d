"""A Panda under robosuite's operational-space controller, in robosuite 1.4 or 1.5."""

from __future__ import annotations

from typing import Any

import numpy as np

from robots._shared.arms.body import body_of, strongest
from robots._shared.arms.prediction import Moves, predict
from rpent.body import ArmBody
from rpent.geometry.pose import Pose, stable_sign, turn_between, turned
from rpent.geometry.vectors import Array, capped, unit
from rpent.robot import ArmInfo, ArmState, Prediction, Setpoint

# The offset and rotation that a native action of 1 asks of the controller.
FULL_LEAD_M = 0.05
FULL_TURN_RAD = 0.5
FULL_OPENING_M = 0.08
# The fingertips' distance from the shoulder with the arm stretched out.
REACH_M = 1.05
# The elbow is straight at -0.47. Past that, robosuite's controller cannot bend it back.
_ELBOW_LIMIT_RAD, _ELBOW_LOOKAHEAD_S, _LEAD_M_PER_RAD = -0.85, 0.2, 0.12


class Panda:
    """Reads a simulated Panda's state, and turns setpoints into robosuite's actions."""

    def __init__(self, data: Any, gripper: Any, opening_step_m: float) -> None:
        """The gripper's command moves by `opening_step_m` in a control step, or not at all."""
        self.opening: float | None = None
        """The gap that the fingers are heading for, if they were given one."""
        self._gripper = gripper
        self._opening_step_m = opening_step_m
        prefix = gripper.naming_prefix
        self._grip_site = data.site(f"{prefix}grip_site")
        self._fingers = [data.joint(f"{prefix}finger_joint{n}") for n in (1, 2)]
        self._force = data.sensor(f"{prefix}force_ee")
        self._hand = data.body("robot0_right_hand")
        self._shoulder, self._wrist = (data.body(f"robot0_link{n}") for n in (2, 6))
        self._joints = [data.joint(f"robot0_joint{n}") for n in range(1, 8)]
        self._links = [data.body(f"robot0_link{n}").id for n in range(1, 8)]
        self._data = data
        self._model: tuple[ArmBody, Any] | None = None

    @property
    def pose(self) -> Pose:
        return Pose(self._grip_site.xpos.copy(), self._hand.xmat.reshape(3, 3).copy())

    def state(self) -> tuple[ArmState, dict[str, Any]]:
        """The arm's state, and the same under robosuite's names."""
        pose, fingers = self.pose, [float(joint.qpos[0]) for joint in self._fingers]
        shown = {
            "robot0_eef_pos": pose.position.tolist(),
            "robot0_eef_quat": stable_sign(self._hand.xquat[[1, 2, 3, 0]]).tolist(),
            "robot0_gripper_qpos": fingers,
        }
        force, link = strongest(self._force.data, self._data.cfrc_ext[self._links, 3:])
        joints = [float(joint.qpos[0]) for joint in self._joints]
        return ArmState(pose, fingers[0] - fingers[1], force, joints=joints, touching=link), shown

    def toward(self, setpoint: Setpoint | None) -> tuple[Array, Array]:
        """The normalised offset (3,) and rotation (3,) in the world frame. None holds still."""
        pose = self.pose
        elbow = np.array([self._joints[3].qpos[0], self._joints[3].qvel[0]])
        outward = self._wrist.xpos - self._shoulder.xpos
        return _lead(pose, setpoint.pose if setpoint else pose, elbow, outward)

    def grip(self, opening: float | None) -> float:
        """The gripper's action that moves towards this gap or, with None, the last one."""
        if opening is not None:
            self.opening = opening
        if self.opening is None:
            return 0.0
        commanded = (self._gripper.current_action[0] + 1) / 2 * FULL_OPENING_M
        excess = commanded - self.opening
        return float(np.sign(excess)) if abs(excess) > self._opening_step_m / 2 + 1e-6 else 0.0

    def body(self, rest: Array) -> ArmBody:
        """`rest` is the posture that the controller draws the arm towards."""
        model = self._data.model
        body = body_of(model, self._data, [joint.id for joint in self._joints], self.pose, rest)
        body.limits[3, 1] = _ELBOW_LIMIT_RAD
        return body

    def predict(
        self, body: ArmBody, joints: Array, moves: Moves, info: ArmInfo, tick_s: float
    ) -> Prediction:
        from robots._shared.arms.osc_model import OscModel

        if self._model is None or self._model[0] is not body:
            own = [joint.id for joint in self._joints]
            self._model = body, OscModel(self._data.model, self._data, own, body, _model_command)
        self._model[1].reset(joints, tick_s)
        return predict(self._model[1], moves, info, tick_s)


def _lead(pose: Pose, goal: Pose, elbow: Array, outward: Array) -> tuple[Array, Array]:
    """The native lead and turn, less whatever would straighten the arm.

    `elbow` is that joint's angle and speed, and `outward` leads from the shoulder to the wrist.
    """
    ahead = capped(goal.position - pose.position, FULL_LEAD_M)
    room = _ELBOW_LIMIT_RAD - elbow[0] - _ELBOW_LOOKAHEAD_S * elbow[1]
    ahead = ahead - max(0.0, float(ahead @ unit(outward) - _LEAD_M_PER_RAD * room)) * unit(outward)
    turn = turn_between(pose.rotation, goal.rotation)
    return capped(ahead / FULL_LEAD_M, 1.0), capped(turn / FULL_TURN_RAD, 1.0)


def _model_command(data: Any, pose: Pose, setpoint: Pose) -> Pose:
    elbow = np.array([data.qpos[3], data.qvel[3]])
    lead, turn = _lead(pose, setpoint, elbow, data.xanchor[5] - data.xanchor[1])
    return Pose(pose.position + FULL_LEAD_M * lead, turned(pose.rotation, FULL_TURN_RAD * turn))


def panda_info(shoulder: Array, low: list[float], home_yaw: float = 0.0) -> ArmInfo:
    return ArmInfo(
        low=low,
        high=(shoulder + REACH_M).tolist(),
        shoulder=shoulder.tolist(),
        reach=REACH_M,
        max_lead=FULL_LEAD_M,
        max_turn=FULL_TURN_RAD,
        gain=2.0,
        max_opening=FULL_OPENING_M,
        home_yaw=home_yaw,
        camera="wrist",
    )
