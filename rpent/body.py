"""A robot's body as data. Skills read its dimensions here, and hard-code none."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rpent.geometry.hull import box_corners
from rpent.geometry.vectors import Array

HAND, FINGERS = "hand", "fingers"
"""The names of the last two parts of any arm. The others are link1, link2 and so on."""


@dataclass(frozen=True)
class Gripper:
    """A parallel gripper's shape, with a little to spare, and what its sensors read.

    Lengths are in metres, from the point between the fingertips. The fingers point along z and
    open along y, so a depth is along x and a width along y.
    """

    palm_half_depth: float
    palm_half_width: float
    palm_behind: float
    """From the fingertips back to the palm."""
    palm_end: float
    """From the fingertips back to the palm's far end."""
    finger_half_depth: float
    finger_thickness: float
    tip_beyond: float
    """How far the fingers extend beyond the point between them."""
    contact_force: float = 15.0
    """Above this many newtons the hand is touching something. Free motion reads about 5."""
    held_gap: float = 0.003
    """Closed fingers wider than this hold something: a bowl's rim reads 4 to 8 mm, air 1 to 2."""
    carried_gap: float = 0.002
    """The same while carrying, since a thin rim settles between the fingers."""
    travel_s: float = 1.5
    """The longest wait for the fingers to come to rest."""

    @property
    def palm(self) -> Array:
        """(8, 3): the corners of the palm."""
        depth, width = self.palm_half_depth, self.palm_half_width
        return box_corners([-depth, -width, -self.palm_end], [depth, width, -self.palm_behind])

    @property
    def finger(self) -> Array:
        """(8, 3): the corners of the finger on the +y side, when the fingers are shut."""
        depth = self.finger_half_depth
        return box_corners(
            [-depth, 0, -self.palm_behind], [depth, self.finger_thickness, self.tip_beyond]
        )


FRANKA_HAND = Gripper(0.035, 0.11, 0.028, 0.11, 0.016, 0.024, 0.01)
"""The gripper of an arm that declares none."""


@dataclass(frozen=True, eq=False)
class ArmBody:
    """An arm's chain of J hinge joints and the convex shapes on it, in the world frame."""

    offsets: Array
    """(J + 1, 4, 4): each joint's frame in the one before it, and last the hand's."""
    axes: Array
    """(J, 3), each in its joint's frame."""
    limits: Array
    """(J, 2): the range that the arm's controller lets each joint use."""
    rest: Array
    """(J,): the posture that a redundant arm is drawn towards."""
    links: Mapping[str, Array]
    """The corners (N, 3) of each joint's link in its frame, and last of the palm in the hand's."""
    finger: Array
    """As `Gripper.finger`."""

    def frames(self, joints: Array) -> Array:
        """(N, J + 1, 4, 4): the frames of `links` for postures (N, J)."""
        cross = np.cross(np.eye(3), self.axes[:, None])
        sines, cosines = np.sin(joints)[..., None, None], np.cos(joints)[..., None, None]
        frames = np.tile(np.eye(4), (len(joints), len(self.offsets), 1, 1))
        frames[:, :-1, :3, :3] += sines * cross + (1 - cosines) * (cross @ cross)
        frames = self.offsets @ frames
        for link in range(1, len(self.offsets)):
            frames[:, link] = frames[:, link - 1] @ frames[:, link]
        return frames

    def jacobians(self, frames: Array) -> Array:
        """(N, 6, J): the hand's linear, then angular velocity for each joint's."""
        axes = np.einsum("njab,jb->nja", frames[:, :-1, :3, :3], self.axes)
        arms = frames[:, -1:, :3, 3] - frames[:, :-1, :3, 3]
        return np.concatenate([np.cross(axes, arms), axes], axis=-1).transpose(0, 2, 1)

    def shapes(self, joints: Array, opening: float) -> dict[str, Array]:
        """The corners (N, 3) of each link, and of both fingers together, in one posture."""
        frames = self.frames(joints[None])[0]
        finger = self.finger + np.array([0, opening / 2, 0])
        parts = {**self.links, FINGERS: np.concatenate([finger, finger * [-1, -1, 1]])}
        return {
            name: corners @ frame[:3, :3].T + frame[:3, 3]
            for (name, corners), frame in zip(parts.items(), [*frames, frames[-1]], strict=True)
        }
