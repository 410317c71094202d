"""A Panda under robosuite's operational-space controller, in robosuite 1.4 or 1.5."""

from __future__ import annotations

from typing import Any

import numpy as np

from rpent.geometry.pose import Pose, turn_between
from rpent.geometry.vectors import Array, capped, length, unit
from rpent.robot import ArmInfo, ArmState, Setpoint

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
        self._elbow = data.joint("robot0_joint4")

    @property
    def pose(self) -> Pose:
        return Pose(self._grip_site.xpos.copy(), self._hand.xmat.reshape(3, 3).copy())

    def state(self) -> tuple[ArmState, dict[str, Any]]:
        """The arm's state, and the same under robosuite's names."""
        pose, fingers = self.pose, [float(joint.qpos[0]) for joint in self._fingers]
        shown = {
            "robot0_eef_pos": pose.position.tolist(),
            "robot0_eef_quat": pose.quat.tolist(),
            "robot0_gripper_qpos": fingers,
        }
        return ArmState(pose, fingers[0] - fingers[1], length(self._force.data)), shown

    def toward(self, setpoint: Setpoint | None) -> tuple[Array, Array]:
        """The normalised offset (3,) and rotation (3,) in the world frame. None holds still."""
        pose = self.pose
        setpoint = setpoint or Setpoint(pose)
        ahead = capped(setpoint.pose.position - pose.position, FULL_LEAD_M)
        lead = capped(self._with_elbow_bent(ahead) / FULL_LEAD_M, 1.0)
        turn = capped(turn_between(pose.rotation, setpoint.pose.rotation) / FULL_TURN_RAD, 1.0)
        return lead, turn

    def grip(self, opening: float | None) -> float:
        """The gripper's action that moves towards this gap or, with None, the last one."""
        if opening is not None:
            self.opening = opening
        if self.opening is None:
            return 0.0
        commanded = (self._gripper.current_action[0] + 1) / 2 * FULL_OPENING_M
        excess = commanded - self.opening
        return float(np.sign(excess)) if abs(excess) > self._opening_step_m / 2 + 1e-6 else 0.0

    def _with_elbow_bent(self, ahead: Array) -> Array:
        """`ahead`, without the part that would straighten the elbow past its limit."""
        room = _ELBOW_LIMIT_RAD - self._elbow.qpos[0] - _ELBOW_LOOKAHEAD_S * self._elbow.qvel[0]
        outward = unit(self._wrist.xpos - self._shoulder.xpos)
        excess = float(ahead @ outward - _LEAD_M_PER_RAD * room)
        return ahead - max(0.0, excess) * outward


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
    )
