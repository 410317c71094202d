"""Chooses a grasp from above: across a solid object, or on the rim of a hollow one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rpent.errors import Refused
from rpent.geometry.fits import HEADINGS, directions
from rpent.geometry.pose import Pose, from_yaw_pitch, nearer_twin, wrapped, yaw_of
from rpent.geometry.vectors import Array, length, vector
from rpent.robot import ArmInfo
from skills.motion.clearance import hand_hits
from skills.perception.blob import Blob
from skills.perception.rim import Rim

# How far below an object's top the fingertips go. The palm allows little more.
_SOLID_DEPTH_M, _RIM_DEPTH_M, _SLOPING_RIM_DEPTH_M = 0.033, 0.025, 0.018
_ABOVE_SUPPORT_M = 0.008
# Widths that differ by less than this are those of a round thing, measured with noise.
_ROUND_WITHIN_M = 0.005
_RIM_OPENINGS_M = (0.04, 0.03)
# Costs are in metres of width: a narrow grasp lies flat on a box's faces.
_COST_PER_RADIAN, _COST_OF_HIT, _COST_OF_STRETCH = 0.004, 0.04, 0.2


@dataclass(frozen=True, eq=False)
class Grasp:
    """A hand pose that holds an object, with the finger openings in metres."""

    kind: str
    pose: Pose
    width: float
    """Of the object, between the fingers."""
    opening: float
    """Of the fingers, on the way down."""
    side: float | None = None
    """On a rim: the heading from the object's centre to the fingers."""


def plan_grasp(
    blob: Blob,
    obstacles: Array,
    arm: ArmInfo,
    yaw: float | None = None,
    depth: float | None = None,
    side: float | None = None,
) -> Grasp:
    """The cheapest grasp, given the other points (N, 3) of the scene.

    `yaw` fixes the hand's heading, and `side` the place on a rim.
    """
    grasps = [] if blob.rim else list(_across(blob, arm, depth))
    if blob.rim:
        grasps = list(_on_rim(blob, blob.rim, arm, depth))
    if yaw is not None:
        grasps = [each for each in grasps if abs(math.sin(yaw_of(each.pose.rotation) - yaw)) < 0.14]
    if side is not None and blob.rim:
        nearest = min((abs(wrapped((each.side or 0) - side)) for each in grasps), default=0)
        grasps = [each for each in grasps if abs(wrapped((each.side or 0) - side)) == nearest]
    if not grasps:
        sides = blob.footprint[1]
        raise Refused(
            f"The thing at that pixel is {sides[0]:.3f} by {sides[1]:.3f} m, with no top or rim "
            f"that fits the {arm.max_opening:g} m gripper{'' if yaw is None else ' at that yaw'}. "
            "Check it with segment, or grasp it with move_pose and set_gripper."
        )
    nearby = obstacles[np.linalg.norm(obstacles[:, :2] - blob.centre, axis=1) < blob.radius + 0.12]
    if blob.rim:
        handle = np.linalg.norm(blob.points[:, :2] - blob.centre, axis=1) > blob.rim.radius + 0.01
        nearby = np.concatenate([nearby, blob.points[handle & blob.rim.round]])
    nearby = nearby[:: 1 + len(nearby) // 2000]

    def cost(grasp: Grasp) -> float:
        turn = abs(wrapped(yaw_of(grasp.pose.rotation) - (arm.home_yaw if yaw is None else yaw)))
        hits = int(hand_hits(grasp.pose, grasp.opening, nearby, arm.gripper).sum())
        far = length(grasp.pose.position - arm.shoulder) - (arm.easy_reach or math.inf)
        strain = _COST_PER_RADIAN * turn + _COST_OF_STRETCH * max(0.0, far)
        return grasp.width + strain + _COST_OF_HIT * hits / (hits + 5)

    return min(grasps, key=cost)


def _across(blob: Blob, arm: ArmInfo, depth: float | None) -> Iterator[Grasp]:
    z = max(blob.top - (depth or _SOLID_DEPTH_M), blob.support + _ABOVE_SUPPORT_M)
    # The far side is hidden, so the object is taken to be as wide there as on the near side.
    between = blob.points[blob.points[:, 2] >= min(z, blob.top - 0.005), :2] - blob.centre
    widths = 2 * np.abs(between @ directions(HEADINGS).T).max(axis=0)
    if np.ptp(widths) < _ROUND_WITHIN_M:
        widths[:] = widths.max()
    for heading, width in zip(HEADINGS, widths.tolist(), strict=True):
        if width < arm.max_opening - 0.002:
            pose = Pose(vector([*blob.centre, z]), _fingers_along(heading, arm))
            yield Grasp("across", pose, width, min(arm.max_opening, width + 0.035))


def _on_rim(blob: Blob, rim: Rim, arm: ArmInfo, depth: float | None) -> Iterator[Grasp]:
    depth = min(depth or _rim_depth(blob, rim), blob.height - _ABOVE_SUPPORT_M)
    if rim.round:
        radius = _wall_radius(blob, rim, depth)
        sides = [(heading, radius) for heading in np.radians(np.arange(-180.0, 180.0, 15.0))]
    else:
        _, lengths, along = blob.footprint
        sides = [(along + n * math.pi / 2, lengths[n % 2] / 2 - 0.005) for n in range(4)]
    for heading, distance in sides:
        xy = rim.centre + distance * vector([math.cos(heading), math.sin(heading)])
        z = max(rim.height_at(xy) - depth, blob.support + _ABOVE_SUPPORT_M)
        pose = Pose(vector([*xy, z]), _fingers_along(heading, arm))
        for opening in _RIM_OPENINGS_M:
            # A narrow opening leaves less room for error, so it is kept for tight spots.
            yield Grasp("rim", pose, 0.01 - 0.1 * opening, opening, wrapped(heading))


def _rim_depth(blob: Blob, rim: Rim) -> float:
    """Fingers that reach far down a sloping wall squeeze it out."""
    sloping = rim.round and _wall_radius(blob, rim, _RIM_DEPTH_M) < rim.radius - 0.004
    return _SLOPING_RIM_DEPTH_M if sloping and blob.height < 2 * rim.radius else _RIM_DEPTH_M


def _wall_radius(blob: Blob, rim: Rim, depth: float) -> float:
    """The typical radius of a round wall, down to `depth` below its rim."""
    below = blob.points[:, :2] @ rim.plane[:2] + rim.plane[2] - blob.points[:, 2]
    wall = blob.points[below < max(depth, 0.005), :2]
    return float(np.median(np.linalg.norm(wall - rim.centre, axis=1)))


def _fingers_along(heading: float, arm: ArmInfo) -> Array:
    return nearer_twin(from_yaw_pitch(heading + math.pi / 2), from_yaw_pitch(arm.home_yaw))
