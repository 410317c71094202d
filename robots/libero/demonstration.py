"""Converts a LIBERO run to the layout of the data that LIBERO's policies are trained on."""

from __future__ import annotations

import numpy as np

from rpent.demonstration import Demonstration, Images
from rpent.geometry.vectors import Array, vector

# robosuite's gripper adds up its actions, and goes from open to shut in this many control steps.
_STROKE_STEPS = 8


class LiberoDemonstration(Demonstration):
    """Both cameras at 256 pixels and turned by 180 degrees, and a grip that is -1 or +1."""

    def state_names(self) -> list[str]:
        return ["x", "y", "z", "rx", "ry", "rz", "finger_1", "finger_2"]

    @staticmethod
    def actions(logged: Array) -> Array:
        return np.column_stack([logged[:, :6].clip(-1, 1), open_or_shut(logged[:, 6])])

    def observe(self) -> tuple[Images, Array]:
        seen = self.robot.rpc.call("env.policy_observation")
        images = {"image": seen["main_images"], "image2": seen["wrist_images"]}
        return images, vector(seen["states"])


def open_or_shut(grips: Array) -> Array:
    """+1 while the hand is shutting or shut, and -1 otherwise.

    The tools also log 0, which holds, and narrow the fingers with a few steps of +1. A narrowed
    hand counts as open.
    """
    signs, travel, shut = np.sign(grips), 0, np.zeros(len(grips), bool)
    for index, sign in enumerate(signs):
        travel = min(max(travel + sign, 0), _STROKE_STEPS)
        shut[index] = travel == _STROKE_STEPS
    for index in reversed(range(len(signs))):
        shut[index] |= signs[index] > 0 and (index + 1 == len(signs) or shut[index + 1])
    return np.where(shut, 1.0, -1.0)
