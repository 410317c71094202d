"""The shape of a Franka Panda, for telling the robot from the scene in a depth image."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array

SHOULDER_HEIGHT_M = 0.333
REACH_M = 1.05
"""From the shoulder to the fingertips, with the arm and hand stretched out."""

_LINK_RADIUS_M = 0.115


def body_capsules(joints: Array, hand: Pose, opening: float) -> Array:
    """Capsules (N, 7) around the arm, from its link origins (8, 3), base first, and its hand."""
    capsules = [[*start, *end, _LINK_RADIUS_M] for start, end in pairwise(joints)]
    finger = opening / 2 + 0.012
    in_hand = [
        ([0, 0, -0.20], [0, 0, -0.11], 0.07),
        ([0, -0.085, -0.068], [0, 0.085, -0.068], 0.047),
        ([0, finger, -0.04], [0, finger, 0.0], 0.019),
        ([0, -finger, -0.04], [0, -finger, 0.0], 0.019),
    ]
    for start, end, radius in in_hand:
        capsules.append([*hand.to_world(np.array([start, end], float)).ravel(), radius])
    return np.array(capsules)
