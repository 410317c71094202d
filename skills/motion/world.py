"""An arm's shapes and surroundings, as the episode knows them now."""

from __future__ import annotations

import numpy as np

from rpent.episode.context import Context
from rpent.geometry.hull import Hull
from rpent.geometry.vectors import Array, vector
from skills.motion.collision import Shapes, Surroundings
from skills.motion.hand import hands_of
from skills.perception.scene.senses import senses_of

_SPACING_M = 0.02


def shapes_of(context: Context, arm: str) -> Shapes:
    """A mobile robot's are read again whenever its limits have been."""
    info, scratch = context.info, context.episode.scratch
    if scratch.get(f"shapes/{arm}", (None,))[0] is not info:
        body = context.episode.robot.body(arm) if info.has_body else None
        scratch[f"shapes/{arm}"] = info, Shapes(body, info.arms[arm].gripper)
    shapes: Shapes = scratch[f"shapes/{arm}"][1]
    return shapes


def surroundings_of(context: Context, arm: str, points: Array | None = None) -> Surroundings:
    """The scene's obstacles, or else these points, with the other arms and their loads."""
    scene, info, scratch = senses_of(context).scene, context.info, context.episode.scratch
    obstacles = scene.obstacles() if points is None else points
    others = [name for name in info.arms if name != arm]
    if not others and (kept := scratch.get("surroundings")) and kept[0] is obstacles:
        found: Surroundings = kept[1]
        return found
    more = [each for name in others for each in _points_of(context, name)]
    table_z = scene.space.table_z
    if info.mobile or not len(scene.space.table):
        # A mobile robot's work surface ends, and its hand may go lower beside it.
        more.append(scene.space.table)
        floor = info.arms[arm].low[2] - info.arms[arm].gripper.tip_beyond

        def table_z(points: Array) -> Array:
            return np.full(points.shape[:-1], floor)

    found = Surroundings(np.concatenate([obstacles, *more]), table_z)
    if points is None:
        scratch["surroundings"] = obstacles, found
    return found


def _points_of(context: Context, arm: str) -> list[Array]:
    state, shapes, scratch = (
        context.state.arms[arm],
        shapes_of(context, arm),
        context.episode.scratch,
    )
    if f"surfaces/{arm}" not in scratch:
        hulls: list[Hull] = [*shapes.links.values(), shapes.palm]
        scratch[f"surfaces/{arm}"] = [hull.surface(_SPACING_M) for hull in hulls]
    frames = state.pose.matrix[None]
    if shapes.body is not None and state.joints is not None:
        frames = shapes.body.frames(vector([state.joints]))[0]
    surfaces = scratch[f"surfaces/{arm}"][-len(frames) :]
    found = [
        points @ frame[:3, :3].T + frame[:3, 3]
        for points, frame in zip(surfaces, frames, strict=True)
    ]
    load = hands_of(context)[arm].load
    return found + ([state.pose.to_world(load.hull.surface(_SPACING_M / 2))] if load else [])
