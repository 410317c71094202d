"""Assembles native actions. Their layout differs between tasks, so the controller gives it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rpent.geometry.vectors import Array, length, vector

BASE_FRICTION = 0.25
"""The share of a full command that each of the base's sliding joints loses to friction."""

_STILL = (0.0, 0.0, 0.0)


class Actions:
    """Builds robosuite's action vector from commands for the hand, gripper and base."""

    def __init__(self, controller: Any) -> None:
        """`controller` is the robot's composite one. A reset replaces it."""
        self.size = len(controller.action_limits[0])
        spans = controller._action_split_indexes
        self._parts = {name: slice(*ends) for name, ends in spans.items()}
        self._base = controller.part_controllers["base"]

    def assemble(
        self,
        hand: ArrayLike = (*_STILL, *_STILL),
        grip: float = 0.0,
        base: ArrayLike = _STILL,
        torso: float = 0.0,
        *,
        driving: bool = False,
    ) -> Array:
        """Build a native action. Each value is from -1 to 1, and in the base's frame.

        `hand` is a shift and a turn, and `base` the speeds ahead, to the left and anticlockwise.
        With `driving` the hand moves from its last goal, and so keeps its place on the base.
        Without, it moves from where it is.
        """
        action = np.zeros(self.size)
        action[self._parts["right"]] = hand
        action[self._parts["right_gripper"]] = grip
        action[self._parts["base"]] = self._for_controller(vector(base))
        action[self._parts["torso"]] = torso
        action[-1] = 1.0 if driving else -1.0
        return action

    def from_policy(self, action: Array) -> Array:
        """Convert RLDX's action: hand (6), close, base (3), torso, mode. Switches are 0 to 1."""
        action = np.clip(action, -1.0, 1.0)
        grip = 1.0 if action[6] >= 0.5 else -1.0
        return self.assemble(action[:6], grip, action[7:10], action[10], driving=action[11] >= 0.5)

    def straight(self, speeds: Array) -> Array:
        """`speeds` (2,) compensated for friction, so that the base moves in their direction.

        Friction takes as much from a slow joint as from a fast one, which would bend the path.
        """
        size, turn = length(speeds), self._turn()
        if size <= BASE_FRICTION:
            return np.zeros(2)
        joints = spun(speeds, turn) * (1 - BASE_FRICTION / size)
        return spun(np.clip(joints + BASE_FRICTION * np.sign(joints), -1.0, 1.0), -turn)

    def _turn(self) -> float:
        """The angle from the axes of the base's sliding joints to its heading."""
        since = self._base.init_ori.T @ self._base.get_base_pose()[1]
        return math.atan2(since[1, 0], since[0, 0])

    def _for_controller(self, speeds: Array) -> Array:
        """Correct for the newer base controller, which rotates a command the wrong way."""
        if type(self._base).__name__.startswith("Legacy"):
            return speeds
        return vector([*spun(speeds[:2], 2 * self._turn()), speeds[2]])


def spun(xy: Array, angle: float) -> Array:
    """A vector (2,) turned anticlockwise."""
    cosine, sine = math.cos(angle), math.sin(angle)
    return vector([cosine * xy[0] - sine * xy[1], sine * xy[0] + cosine * xy[1]])
