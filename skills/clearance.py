"""Where a hand that points down has room, given the scene's points."""

from __future__ import annotations

import numpy as np

from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, Mask, distance_to_segment

# A Franka hand with a little to spare, from the point between its fingertips.
PALM_HALF_WIDTH_M = 0.11
PALM_HALF_DEPTH_M = 0.035
PALM_ABOVE_M = 0.028
_FINGER_HALF_DEPTH_M = 0.016
_FINGER_THICKNESS_M = 0.024
_TIP_BELOW_M = 0.01


def hand_hits(pose: Pose, opening: float, points: Array) -> Mask:
    """Which points (N, 3) the hand would touch on its way in to `pose` along its approach."""
    local = pose.to_local(points)
    across, along, beyond = np.abs(local[:, 0]), np.abs(local[:, 1]), local[:, 2]
    palm = (across < PALM_HALF_DEPTH_M) & (along < PALM_HALF_WIDTH_M) & (beyond < -PALM_ABOVE_M)
    fingers = (across < _FINGER_HALF_DEPTH_M) & (along < opening / 2 + _FINGER_THICKNESS_M)
    return palm | (fingers & (beyond < _TIP_BELOW_M))


def lowest_height(pose: Pose, points: Array) -> float:
    """How low the fingertips can go at this place before the palm meets a point."""
    local = np.abs(pose.to_local(points))
    under = (local[:, 0] < PALM_HALF_DEPTH_M) & (local[:, 1] < PALM_HALF_WIDTH_M)
    return _top(points[under]) - PALM_ABOVE_M + 0.005


def travel_height(start: Array, end: Array, points: Array, hang: float, radius: float) -> float:
    """The fingertip height at which the hand and its load clear the line between two places.

    The load hangs `hang` below the fingertips and extends `radius` from them.
    """
    distance = distance_to_segment(points[:, :2], start[:2], end[:2])
    load = _top(points[distance < radius + 0.02]) + hang
    palm = _top(points[distance < PALM_HALF_WIDTH_M]) - PALM_ABOVE_M
    return max(load, palm) + 0.03


def _top(points: Array) -> float:
    """The height of the points, less a few strays that depth edges leave in the air."""
    return float(np.partition(points[:, 2], -4)[-4]) if len(points) >= 4 else -np.inf
