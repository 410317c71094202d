"""Where the hand has room, given the scene's points."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from rpent.body import FRANKA_HAND, Gripper
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, Mask, distance_to_segment


def hand_hits(pose: Pose, opening: float, points: Array, gripper: Gripper = FRANKA_HAND) -> Mask:
    """Which points (N, 3) the hand would touch on its way in to `pose` along its approach."""
    local = pose.to_local(points)
    across, along, beyond = np.abs(local[:, 0]), np.abs(local[:, 1]), local[:, 2]
    palm = (
        (across < gripper.palm_half_depth)
        & (along < gripper.palm_half_width)
        & (beyond < -gripper.palm_behind)
    )
    fingers = (across < gripper.finger_half_depth) & (
        along < opening / 2 + gripper.finger_thickness
    )
    return palm | (fingers & (beyond < gripper.tip_beyond))


def lowest_height(pose: Pose, points: Array, gripper: Gripper = FRANKA_HAND) -> float:
    """How low the fingertips can go at this place before the palm meets a point."""
    local = np.abs(pose.to_local(points))
    under = (local[:, 0] < gripper.palm_half_depth) & (local[:, 1] < gripper.palm_half_width)
    return _top(points[under]) - gripper.palm_behind + 0.005


def travel_height(
    start: Pose,
    end: Pose,
    points: Array,
    hang: float,
    radius: float,
    gripper: Gripper = FRANKA_HAND,
) -> float:
    """The fingertip height at which the hand and its load clear the line between two poses.

    The load hangs `hang` below the fingertips and extends `radius` from them.
    """
    distance = distance_to_segment(points[:, :2], start.position[:2], end.position[:2])
    depth, width = gripper.palm_half_depth, gripper.palm_half_width
    sides = (-depth, depth), (-width, width), (-gripper.palm_behind, -gripper.palm_end)
    box = np.array(list(itertools.product(*sides)))
    corners = np.concatenate([box @ pose.rotation.T for pose in (start, end)])
    spread = float(np.linalg.norm(corners[:, :2], axis=1).max())
    load = _top(points[distance < radius + 0.02]) + hang
    palm = _top(points[distance < spread]) - float(corners[:, 2].min())
    return max(load, palm) + 0.03


@dataclass(frozen=True)
class Fit:
    """How a hand at a pose meets the scene, in counts of points."""

    palm: int
    fingers: int
    between: int
    """Between the fingers: what they would close on."""


def hand_fit(
    pose: Pose, opening: float, points: Array, run_up: float = 0.0, gripper: Gripper = FRANKA_HAND
) -> Fit:
    """The points in the hand's way over the last `run_up` metres of its approach."""
    local = pose.to_local(points)
    across, along, beyond = np.abs(local[:, 0]), np.abs(local[:, 1]), local[:, 2]
    palm = (across < gripper.palm_half_depth) & (along < gripper.palm_half_width)
    palm &= (beyond < -gripper.palm_behind) & (beyond > -gripper.palm_end - run_up)
    slab = (across < gripper.finger_half_depth) & (beyond < gripper.tip_beyond)
    slab &= beyond > -gripper.palm_behind - run_up
    fingers = (
        slab & (along > opening / 2 - 0.002) & (along < opening / 2 + gripper.finger_thickness)
    )
    between = slab & (along <= opening / 2 - 0.002)
    return Fit(int(palm.sum()), int(fingers.sum()), int(between.sum()))


def roomiest_opening(
    pose: Pose, points: Array, max_opening: float, run_up: float, gripper: Gripper = FRANKA_HAND
) -> float:
    """The gap at which the fingers touch least, as far as can be from gaps that touch more."""
    near = points[np.linalg.norm(points - pose.position, axis=1) < 0.1 + run_up]
    gaps = np.arange(max_opening, 0.015, -0.01)
    hits = np.array([hand_fit(pose, float(gap), near, run_up, gripper).fingers for gap in gaps])
    best = gaps[hits <= hits.min() + 2]
    return float(best[0] if best[0] == max_opening else best[(len(best) - 1) // 2])


def _top(points: Array) -> float:
    """The height of the points, less a few strays that depth edges leave in the air."""
    return float(np.partition(points[:, 2], -4)[-4]) if len(points) >= 4 else -np.inf
