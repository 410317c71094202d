"""Takes a closer look with the camera on the wrist."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rpent.geometry.pose import Pose, from_yaw_pitch, turned
from rpent.geometry.vectors import UP, Array, length, unit, vector
from skills.motion.arm import Arm
from skills.motion.planner import PASS, Planner, Route, run
from skills.perception.scene.senses import look

_TRIES = 4
# A look is not worth a posture from which the arm may not come back.
_MOST_STRAIN = 1.2


def wrist_camera(arm: Arm) -> Pose | None:
    """Its place on the hand, if the arm has one with depth. Call it before the hand moves."""
    context, key = arm.context, f"wrist/{arm.name}"
    if key not in context.episode.scratch:
        frame = context.look(arm.info.camera) if arm.info.camera in context.info.cameras else None
        found = frame is not None and frame.depth is not None
        place = (
            arm.pose.inverse.carrying(Pose.from_matrix(frame.cam2world))
            if frame and found
            else None
        )
        context.episode.scratch[key] = place
    camera: Pose | None = context.episode.scratch[key]
    return camera


def look_from_above(arm: Arm, xyz: Array, size: float, yaw: float | None = None) -> bool:
    """Look down on something of this size whose top is at `xyz`. False if there is no way."""
    now = math.atan2(arm.pose.rotation[1, 0], arm.pose.rotation[0, 0])
    outward = unit((xyz - arm.info.shoulder) * [1, 1, 0])
    ways = [-UP, unit(0.3 * outward - UP), unit(0.7 * outward - UP)]
    return _look(arm, xyz, size, ways, [now if yaw is None else yaw, arm.info.home_yaw])


def look_from_side(
    arm: Arm, xyz: Array, size: float, side: Array, pitches: Sequence[float] = (0.45, 0.7, 0.95)
) -> bool:
    """Look into an upright face that has the level normal `side`, down by one of these angles."""
    ways = [
        turned(np.eye(3), UP * turn) @ (-math.cos(pitch) * side - math.sin(pitch) * UP)
        for turn in (0, 0.5, -0.5)
        for pitch in pitches
    ]
    heading = math.atan2(-side[1], -side[0])
    return _look(arm, xyz, size, ways, [heading, heading + math.pi, heading + 1.57, heading - 1.57])


def _look(arm: Arm, xyz: Array, size: float, ways: Sequence[Array], yaws: Sequence[float]) -> bool:
    if (camera := wrist_camera(arm)) is None:
        return False
    planner = Planner.now(arm)
    hands = vector([pose.matrix for pose in _viewpoints(camera, xyz, size, ways, yaws)])
    fit, strain = planner.screen(hands)
    fit &= strain < _MOST_STRAIN
    ranks = np.arange(len(hands)) / len(hands) + 0.5 * strain
    for index in np.flatnonzero(fit)[np.argsort(ranks[fit])][: 3 * _TRIES]:
        if (
            min(
                c.distances[0]
                for c in planner.around.of_hand(
                    planner.shapes, hands[[index]], planner.opening, planner.load
                ).values()
            )
            < 0.02
        ):
            continue
        if isinstance(route := planner.route(Pose.from_matrix(hands[index]), servo=PASS), Route):
            run(arm, route)
            arm.context.caller.status = "look"
            look(arm.context, [str(arm.info.camera)])
            return True
    return False


def _viewpoints(
    camera: Pose, xyz: Array, size: float, ways: Sequence[Array], yaws: Sequence[float]
) -> Iterator[Pose]:
    """The hand's poses that point the camera at `xyz`, from just far enough to see all of it."""
    nearest = max(0.9 * size, 0.07 - camera.position[2])
    for way in ways:
        for distance in (nearest, nearest + 0.07):
            for yaw in yaws:
                level = from_yaw_pitch(yaw)
                axis = np.cross(-UP, way)
                rotation = turned(level, axis / max(length(axis), 1e-9) * math.acos(-way[2]))
                # The fingers hide the near half of the image, so the target is put in the far half.
                eye = (
                    xyz
                    - distance * rotation @ camera.rotation[:, 2]
                    - rotation @ (camera.position * [0.5, 0.5, 0])
                )
                yield Pose(eye - rotation @ camera.position, rotation)
