"""The native action of Franka arms.

A policy sends RLinf's 10 values for each arm, the left before the right: a position (3), the first
two columns of a rotation (6), both absolute and in that arm's base frame, and a grip, which
closes at -0.5 or less, opens at 0.5 or more, and otherwise holds. The action log adds each arm's
finger gap in metres, and for a step in joint space each arm's seven joints.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rpent.errors import BadInput
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, length, unit, vector

PER_ARM, NATIVE, WITH_GAPS, WITH_JOINTS = 10, 20, 22, 36
"""The size of one arm's part, and the three sizes of an action for two arms."""


@dataclass(frozen=True, eq=False)
class Command:
    """One arm's part of an action."""

    place: Array
    """(9,): the position and the two columns."""
    opening: float
    joints: Array | None = None


def to_place(pose: Pose, base: Pose) -> Array:
    turn = base.rotation.T @ pose.rotation
    return vector([*base.to_local(pose.position), *turn[:, 0], *turn[:, 1]])


def to_pose(place: Array, base: Pose) -> Pose:
    x, y = place[3:6], place[6:9]
    if length(np.cross(x, y)) < 0.1:
        raise BadInput(f"{place[3:].tolist()} are not two columns of a rotation.")
    x, z = unit(x), unit(np.cross(x, y))
    return Pose(base.to_world(place[:3]), base.rotation @ np.column_stack([x, np.cross(z, x), z]))


def opening_of(grip: float, widest: float) -> float | None:
    """The finger gap that a grip asks for, or None if it holds."""
    return None if abs(grip) < 0.5 else widest if grip > 0 else 0.0


def encode(commands: Mapping[str, Command]) -> list[float]:
    parts = [commands[arm] for arm in sorted(commands)]
    native = [value for one in parts for value in (*one.place, 1.0 if one.opening else -1.0)]
    joints = [value for one in parts if one.joints is not None for value in one.joints]
    return [float(value) for value in (*native, *(one.opening for one in parts), *joints)]


def decode(action: Array, openings: Mapping[str, float], widest: float) -> dict[str, Command]:
    """`openings` are the gaps that a grip of "hold" keeps."""
    count = len(openings)
    native, with_gaps, with_joints = (
        size // 2 * count for size in (NATIVE, WITH_GAPS, WITH_JOINTS)
    )
    if action.shape not in ((native,), (with_gaps,), (with_joints,)):
        raise BadInput(f"An action of these arms is {native} numbers, not of shape {action.shape}.")
    if not np.isfinite(action).all():
        raise BadInput(f"An action must be finite, not {action.tolist()}.")
    commands = {}
    for index, arm in enumerate(sorted(openings)):
        *place, grip = action[index * PER_ARM : (index + 1) * PER_ARM]
        asked = opening_of(grip, widest)
        opening = openings[arm] if asked is None else asked
        if len(action) > native:
            opening = float(action[native + index])
        joints = action[with_gaps:].reshape(count, 7)[index] if len(action) > with_gaps else None
        commands[arm] = Command(vector(place), opening, joints)
    return commands
