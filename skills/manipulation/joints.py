"""How a drawer or a door moves on its joint, and which points move with it."""

from __future__ import annotations

import math

import numpy as np

from rpent.geometry.pose import Pose, turn_between, turned
from rpent.geometry.vectors import UP, Array, Mask, distance_to_segment, unit
from skills.manipulation import strokes
from skills.perception.scene.part import Front


def moved(front: Front, motion: Pose) -> Front:
    """A front after it has slid or swung."""
    position = motion.to_world(front.position)
    opened = front.opened + float((position - front.position) @ front.outward)
    if front.hinge is not None:
        spoke = front.position - front.hinge
        opened = front.opened + float(
            turn_between(np.eye(3), motion.rotation)[2] * np.sign(np.cross(spoke, front.outward)[2])
        )
    is_open = opened > (0.015 if front.hinge is None else 0.08)
    outward, face = motion.rotation @ front.outward, motion.to_world(front.face)
    bar = None if front.bar is None else motion.rotation @ front.bar
    return Front(
        front.kind,
        position,
        outward,
        face,
        is_open,
        bar,
        front.stands_off,
        front.hinge,
        opened,
        id=front.id,
    )


def swung(front: Front, angle: float) -> Front:
    assert front.hinge is not None
    turn = turned(
        np.eye(3), UP * angle * np.sign(np.cross(front.position - front.hinge, front.outward)[2])
    )
    return moved(front, Pose(front.hinge - turn @ front.hinge, turn))


def carried(front: Front, followed: strokes.Followed, sign: int) -> Front:
    start, end = followed.start.position, followed.end.position
    if front.hinge is None:
        travel = max(-front.opened, float((end - start) @ front.outward))
        return moved(front, Pose(travel * front.outward, np.eye(3)))
    one, other = (unit((each - front.hinge) * [1, 1, 0]) for each in (start, end))
    return swung(front, max(-front.opened, sign * math.acos(np.clip(one @ other, -1, 1))))


def on_panel(front: Front, points: Array) -> Mask:
    """Which points are on the outer half of a door."""
    assert front.hinge is not None
    tip = front.face[np.linalg.norm((front.face - front.hinge)[:, :2], axis=1).argmax()]
    near = distance_to_segment(points[:, :2], (front.hinge[:2] + tip[:2]) / 2, tip[:2]) < 0.012
    return np.asarray(near & (points[:, 2] > front.face[:, 2].min()))


def part_of(front: Front, points: Array) -> Mask:
    """Which points move with a front: its handle, and what of it stands out from the carcass."""
    axes = np.column_stack([front.outward, np.cross(UP, front.outward), UP])
    local, face = (points - front.position) @ axes, (front.face - front.position) @ axes
    behind = front.opened - 0.006 if front.kind == "drawer" else 0.035 if front.is_open else -0.006
    low = [-front.stands_off - behind, face[:, 1].min() - 0.012, face[:, 2].min() - 0.012]
    high = [
        0.03 if front.bar is not None else 0.08,
        face[:, 1].max() + 0.012,
        face[:, 2].max() + 0.012,
    ]
    if front.kind == "drawer" and not front.is_open:
        low[2], high[2] = -0.025, 0.025
    return np.asarray(((local > low) & (local < high)).all(axis=1))
