"""Chooses the hand's poses for a calibration, all near the one that the operator started it in."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from robots._shared.calibration.board import Board
from robots._shared.calibration.hand_eye import HandEye, project
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import Array, vector

TRAVEL_M = 0.15
"""No pose takes the fingertips, or what the hand carries, farther than this from the start."""
WIDE_POSES = 18

_PROBE_RAD = math.radians(8)
_TILT_RAD, _ROLL_RAD = math.radians(25), math.radians(25)
_ASIDE_M, _ALONG_M = 0.08, 0.06
_SHARES = (1.0, 0.8, 0.6, 0.4)
_STEEPEST_RAD, _LEAST_IN_VIEW = math.radians(55), 0.75
_ABOVE_TABLE_M = 0.03


def probing_poses(start: Pose) -> list[Pose]:
    """Small turns about the fingertips. They show roughly where the camera and the board are."""
    axes = [sign * axis for sign in (1, -1) for axis in start.rotation.T]
    return [Pose(start.position, turned(start.rotation, _PROBE_RAD * axis)) for axis in axes]


def wide_poses(
    start: Pose, rough: HandEye, board: Board, frame: Frame, table_z: float
) -> Iterator[list[Pose]]:
    """Poses that tilt the board in every direction, and spread it over the camera's image.

    Each comes as a list of choices, the widest first, which keep the board in view. `frame` gives
    the camera's intrinsics and image size.
    """
    camera, page = rough.in_world(start)
    pivot = page.position

    def carried(hand: Pose) -> Array:
        lens, held = rough.in_world(hand)
        points = lens.position if rough.on_hand else held.to_world(board.outline)
        return np.vstack([hand.position, points])

    def suits(hand: Pose) -> bool:
        points = carried(hand)
        near = np.linalg.norm(points - carried(start), axis=1).max() <= TRAVEL_M
        clear = points[:, 2].min() >= table_z + _ABOVE_TABLE_M
        return bool(near and clear) and _in_view(rough.board_in_camera(hand), board, frame)

    for step in range(WIDE_POSES):
        phase = math.tau * step / WIDE_POSES
        # Each coordinate has its own frequency, so that no two vary together.
        turn = [_TILT_RAD * math.cos(phase), _TILT_RAD * math.sin(phase)]
        turn += [_ROLL_RAD * math.sin(2 * phase)]
        shift = [_ASIDE_M * math.cos(3 * phase), _ASIDE_M * math.sin(3 * phase)]
        shift += [_ALONG_M * math.cos(2 * phase)]
        choices = []
        for share in _SHARES:
            about = turned(np.eye(3), share * camera.rotation @ vector(turn))
            centre = pivot + share * camera.rotation @ vector(shift)
            choices.append(Pose(centre, about).carrying(start.moved(-pivot)))
        yield [choice for choice in choices if suits(choice)]


def _in_view(pose: Pose, board: Board, frame: Frame) -> bool:
    pixels = project(pose.to_world(board.corners), frame.intrinsics)
    inside = ((pixels >= 0) & (pixels < frame.size[::-1])).all(axis=1)
    facing = pose.rotation[:, 2] @ pose.position / np.linalg.norm(pose.position)
    return bool(inside.mean() >= _LEAST_IN_VIEW and facing > math.cos(_STEEPEST_RAD))
