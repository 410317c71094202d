"""Finds where a second hand can take hold of a load, and how it will then set the load down."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rpent.geometry.fits import fit_rectangle
from rpent.geometry.pose import DOWN, Pose, from_axes, turned
from rpent.geometry.vectors import UP, Array, vector
from rpent.robot import ArmInfo
from skills.manipulation.pinches import centre_of_mass
from skills.motion.collision import Shapes, Surroundings
from skills.motion.load import Load, Shape

_HEADINGS = 24
# How far past a dish's rim the fingertips go, so that their pads lie on it.
_BITE_M = 0.013
# Besides the load's width: the least room between the open fingers, and what they would like.
_LEAST_PLAY_M, _PLAY_M = 0.008, 0.026
# The least room between the two palms, and between a palm and the other hand's fingers.
_PALMS_M, _FINGERS_M, _AMPLE_M = 0.018, 0.007, 0.012
# A level hand cannot reach down to a surface, so it pitches by this much to set a flat load down.
_PITCH_RAD = 0.95
# A load falls back upright if it leans by less than this share of the angle at which it tips over.
_SAFE_LEAN = 0.85


@dataclass(frozen=True, eq=False)
class Regrasp:
    """A level grasp of a load, in the frame of its shape."""

    pose: Pose
    opening: float
    """Of the fingers, on the way in."""


def find_regrasps(
    load: Load, gap: float, giver: Shapes, taker: Shapes, info: ArmInfo
) -> list[Regrasp]:
    """The roomiest first. The giver's fingers are `gap` apart, and `info` is the taker's."""
    found = list(_level_grasps(load.known_shape, info))
    if not found:
        return []
    held_by = load.place.inverse.matrix[None]
    hands = vector([each.pose.matrix for each in found])
    openings = vector([each.opening for each in found])

    def room(points: Array, frames: Array) -> dict[str, Array]:
        world = (points @ frames[:, :3, :3].transpose(0, 2, 1) + frames[:, None, :3, 3]).reshape(
            -1, 3
        )
        around = Surroundings(world, lambda points: np.full(points.shape[:-1], -np.inf))
        return {
            n: c.distances for n, c in around.of_hand(taker, hands, openings, None, 0.04).items()
        }

    palm = room(giver.palm.surface(0.005), held_by)
    fingers = room(giver.finger.surface(0.004), giver.fingers(held_by, gap)[:, 0])
    spare = np.min(
        [
            palm["hand"] - _PALMS_M,
            palm["fingers"] - _FINGERS_M,
            fingers["hand"] - _FINGERS_M,
            fingers["fingers"] - _FINGERS_M,
        ],
        axis=0,
    )
    # Among those with ample room, the first found is the firmest.
    order = np.argsort(-np.minimum(spare, _AMPLE_M), kind="stable")
    return [found[index] for index in order if spare[index] > 0]


def load_after(shape: Shape, grasp: Pose) -> Load:
    """The load of a level hand at `grasp`, which is in the shape's frame.

    A flat thing is set down leaning, on its far edge, and falls upright as the fingers leave.
    Anything that would tip over from there is laid on its side.
    """
    way, points = grasp.rotation[:, 2], shape.hull.vertices
    pitch = turned(np.eye(3), _PITCH_RAD * np.cross(UP, way))
    edge = points[(points @ pitch[2]).argmin()]
    lever = centre_of_mass(shape.points) - edge
    if _SAFE_LEAN * math.atan2(-lever @ way, lever[2]) > _PITCH_RAD:
        leaning = Pose(edge * [1, 1, 0] - pitch @ edge, pitch).carrying(grasp)
        return Load.of(shape, grasp.inverse, sag=leaning.inverse)
    lying = grasp.to_local(shape.points) @ DOWN
    foot = vector([*fit_rectangle(lying[:, :2])[0], lying[:, 2].min()])
    return Load.of(Shape(lying - foot, id=shape.id), Pose(DOWN @ foot, DOWN))


def _level_grasps(shape: Shape, info: ArmInfo) -> Iterator[Regrasp]:
    """Towards the load's centre of mass: across its body, and then over and under its edge."""
    points, middle, gripper = shape.points, centre_of_mass(shape.points), info.gripper
    top, pad = float(points[:, 2].max()), gripper.finger_half_depth / 2
    deepest, widest = gripper.palm_behind - 0.003, info.max_opening - _LEAST_PLAY_M
    first = fit_rectangle(points[:, :2])[2]
    headings = first + np.arange(_HEADINGS) * math.tau / _HEADINGS
    ways = np.column_stack([np.cos(headings), np.sin(headings), 0 * headings])

    def pinch(slab: Array, at: Array, way: Array, axis: Array, bite: float) -> Iterator[Regrasp]:
        along = (slab - at) @ way
        depth = min(float(along.min(initial=np.inf)) + bite, 0.0)
        between = (slab - at)[along < depth + gripper.tip_beyond] @ axis
        if len(between) > 5 and np.ptp(between) < widest:
            position = at + depth * way + axis * (between.min() + between.max()) / 2
            opening = min(float(np.ptp(between)) + _PLAY_M, info.max_opening)
            yield Regrasp(Pose(position, from_axes(way, axis)), opening)

    for height in np.arange(top / 2, 2 * pad, -0.012):
        slab = points[np.abs(points[:, 2] - height) < pad]
        for way in ways:
            across = np.cross(UP, way)
            if len(slab) and np.ptp(slab @ across) < widest:
                yield from pinch(slab, vector([*middle[:2], height]), way, across, deepest + 0.006)
    for way in ways if top < widest else ():
        slab = points[np.abs((points - middle) @ np.cross(UP, way)) < pad]
        inwards = slab @ way - (slab @ way).min(initial=np.inf)
        edge, inner = slab[inwards < _BITE_M, 2], slab[np.abs(inwards - deepest) < pad / 2, 2]
        rim = inner.max(initial=0.0) < 0.7 * edge.max(initial=0.0)
        yield from pinch(slab, middle, way, UP, _BITE_M if rim or shape.hollow else deepest)
