"""What a policy is trained on: a robot's images, state and actions at each control step."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.vectors import Array, vector
from rpent.rpc.remote_robot import RemoteRobot

Images = dict[str, NDArray[np.uint8]]
_PLACE = ("x", "y", "z", "qx", "qy", "qz", "qw", "opening")


class Demonstration:
    """The usual layout: every camera, each hand's pose and opening, and the logged actions."""

    def __init__(self, robot: RemoteRobot) -> None:
        self.robot = robot
        self.info = robot.info()

    def state_names(self) -> list[str]:
        return [f"{arm}_{name}" for arm in self.info.arms for name in _PLACE]

    @staticmethod
    def actions(logged: Array) -> Array:
        """(T, D): a run's native actions, in the convention that policies use."""
        return logged

    def observe(self) -> tuple[Images, Array]:
        """Each camera's RGB by its name in the data set, and the state."""
        frames, arms = self.robot.capture(self.info.cameras), self.robot.state().arms
        state = [x for arm in self.info.arms for x in (*arms[arm].pose.xyz_quat, arms[arm].opening)]
        return {camera: frame.rgb for camera, frame in frames.items()}, vector(state)
