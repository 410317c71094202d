"""A robot's body as data. Skills read its dimensions here, and hard-code none."""

from __future__ import annotations

from dataclasses import dataclass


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


FRANKA_HAND = Gripper(0.035, 0.11, 0.028, 0.11, 0.016, 0.024, 0.01)
"""The gripper of an arm that declares none."""
