"""Solves for a camera's pose from views of the board, each with the hand's measured pose."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from robots._shared.calibration.board import Detection
from robots._shared.cameras.opencv import opencv
from rpent.errors import Refused
from rpent.geometry.pose import Pose, turn_between, turned
from rpent.geometry.vectors import Array, vector

NOT_FOLLOWING = (
    "The board's motion in the image does not follow the hand's. See that these are the right "
    "camera and arm, and that nothing slips."
)

# Turns about one axis alone leave the camera's place along that axis unknown.
_LEAST_SPREAD_RAD = math.radians(2)


@dataclass(frozen=True, eq=False)
class View:
    """One image of the board, and the hand's pose in the world when it was taken."""

    hand: Pose
    seen: Detection


@dataclass(frozen=True, eq=False)
class HandEye:
    """A camera and the board, of which the hand carries one. The other is fixed in the world."""

    on_hand: bool
    """Whether it is the camera that the hand carries."""
    camera: Pose
    board: Pose
    scale: float = 1.0
    """The board's size, as a share of the size that it was said to have."""

    def in_world(self, hand: Pose) -> tuple[Pose, Pose]:
        """The camera and the board, with the hand here."""
        if self.on_hand:
            return hand.carrying(self.camera), self.board
        return self.camera, hand.carrying(self.board)

    def board_in_camera(self, hand: Pose) -> Pose:
        camera, board = self.in_world(hand)
        return camera.inverse.carrying(board)

    def error_m(self, view: View) -> float:
        """The RMS distance between the corners as seen, and where the hand's pose puts them."""
        corners = view.seen.corners
        gaps = self.board_in_camera(view.hand).to_world(corners) - view.seen.pose.to_world(corners)
        return rms(np.linalg.norm(gaps, axis=1))

    def reprojection(self, view: View) -> Array:
        """(N, 2): the same gaps in the image, in pixels."""
        corners = self.board_in_camera(view.hand).to_world(self.scale * view.seen.corners)
        return project(corners, view.seen.intrinsics) - view.seen.pixels


def solve(views: Sequence[View], on_hand: bool, *, free_scale: bool = False) -> HandEye:
    """OpenCV's closed form, refined to the least reprojection error.

    With `free_scale`, the hand's travel also measures the board.
    """
    turns = vector([turn_between(views[0].hand.rotation, view.hand.rotation) for view in views])
    if (
        len(views) < 3
        or math.sqrt(max(np.linalg.eigvalsh(np.cov(turns.T))[1], 0)) < _LEAST_SPREAD_RAD
    ):
        raise Refused("The views do not fix the camera: the hand must turn about two axes.")
    first = _closed_form(views, on_hand)

    def adjusted(change: Array) -> HandEye:
        camera, board = (
            Pose(pose.position + part[:3], turned(pose.rotation, part[3:]))
            for pose, part in ((first.camera, change[:6]), (first.board, change[6:12]))
        )
        return HandEye(on_hand, camera, board, 1 + float(change[12:].sum()))

    def misfit(change: Array) -> Array:
        guess = adjusted(change)
        return np.concatenate([guess.reprojection(view).ravel() for view in views])

    return adjusted(least_squares(misfit, np.zeros(12 + free_scale), loss="soft_l1", max_nfev=50).x)


def project(points: Array, intrinsics: Array) -> Array:
    """Points (N, 3) of an optical frame as pixels (N, 2) of x and y."""
    return vector((points @ intrinsics.T)[:, :2] / points[:, 2:])


def rms(values: Sequence[float] | Array) -> float:
    return math.sqrt(np.square(values).mean())


def _closed_form(views: Sequence[View], on_hand: bool) -> HandEye:
    cv2 = opencv("Calibration")
    # Seen from a hand that holds the board, a fixed camera moves with the base. So with the hand's
    # poses inverted, this is the same problem as a camera on the hand.
    carriers = [view.hand if on_hand else view.hand.inverse for view in views]
    boards = [view.seen.pose for view in views]
    rotation, position = cv2.calibrateHandEye(
        [pose.rotation for pose in carriers],
        [pose.position for pose in carriers],
        [pose.rotation for pose in boards],
        [pose.position for pose in boards],
        method=cv2.CALIB_HAND_EYE_PARK,
    )
    if not (np.isfinite(position).all() and np.linalg.det(rotation) > 0.5):
        raise Refused(NOT_FOLLOWING)
    camera = Pose(position.ravel(), rotation)
    return HandEye(on_hand, camera, carriers[0].carrying(camera).carrying(boards[0]))
