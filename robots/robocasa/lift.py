"""The task that needs no kitchen assets: robosuite's Lift, begun out of the arm's reach."""

from __future__ import annotations

from typing import Any

import numpy as np
from robosuite.environments.manipulation.lift import Lift

from robots.robocasa.cameras import with_cameras

# How far the base starts from robosuite's place at the table, in metres and radians.
_START = {"forward": (-0.85, -0.7), "side": (-0.4, 0.4), "yaw": (-0.3, 0.3)}
_SETTLING_STEPS = 10
# The arm's joints at the start of every kitchen task.
_KITCHEN_POSTURE = (-0.016, -1.034, -0.024, -2.276, 0.039, 1.516, 0.696)


class DriveAndLift(Lift):  # type: ignore[misc]
    """Lift with a base that must first drive to the table. The success check is Lift's own."""

    def __init__(self, **settings: Any) -> None:
        # This seed draws only the cube's size, so that one compiled model serves every episode.
        super().__init__(seed=0, hard_reset=False, **settings)

    def begin(self, seed: int) -> None:
        """Reset to this seed's scene, whatever ran before."""
        # The generator is reseeded in place, since the cube's sampler holds a reference to it.
        self.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        robot = self.robots[0]
        robot.init_qpos, robot.init_torso_qpos = np.array(_KITCHEN_POSTURE), np.zeros(1)
        robot.gripper["right"].current_action = np.zeros(1)
        self.reset()
        for joint, limits in _START.items():
            place = self.rng.uniform(*limits)
            self.sim.data.set_joint_qpos(f"mobilebase0_joint_mobile_{joint}", place)
        self.sim.forward()
        for controller in robot.part_controllers.values():
            controller.update(force=True)
        robot.composite_controller.update_state()
        for _ in range(_SETTLING_STEPS):
            self.step(np.zeros(self.action_dim))

    def edit_model_xml(self, xml: str) -> str:
        return with_cameras(super().edit_model_xml(xml))

    def get_ep_meta(self) -> dict[str, Any]:
        return {"lang": "Drive to the table and lift the red cube."}
