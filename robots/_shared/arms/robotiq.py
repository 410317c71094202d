"""The shape of a Robotiq 2F gripper, with its linkage in any position."""

from __future__ import annotations

import numpy as np

from rpent.body import Gripper
from rpent.geometry.vectors import Array, vector

_STROKES_M = (0.085, 0.14)
# For each stroke: from the flange to where the knuckles end and to the shut fingertips, both
# with the coupling, and half the width across the open knuckles.
_KNUCKLES_M, _TIPS_M, _HALF_WIDTH_M = (0.118, 0.15), (0.174, 0.256), (0.076, 0.104)
_HALF_DEPTH_M = 0.038
# A finger's half depth and thickness, at its root and at its tip.
_ROOT_M, _TIP_M = (0.02, 0.042), (0.016, 0.01)


def robotiq_shape(stroke: float, length: float) -> tuple[Gripper, Array]:
    """The gripper, and its tapering finger as in `ArmBody.finger`.

    `length` is from the flange to the point between the fingertips.
    """
    knuckles, tips, half_width = (
        float(np.interp(stroke, _STROKES_M, sizes))
        for sizes in (_KNUCKLES_M, _TIPS_M, _HALF_WIDTH_M)
    )
    behind, beyond = max(length - knuckles, 0.01), max(tips - length, 0.005)
    gripper = Gripper(_HALF_DEPTH_M, half_width, behind, length, _ROOT_M[0], 0.024, beyond)
    finger = [
        (x, y, z)
        for z, (half_depth, thickness) in ((-behind, _ROOT_M), (beyond, _TIP_M))
        for x in (-half_depth, half_depth)
        for y in (0.0, thickness)
    ]
    return gripper, vector(finger)
