"""Adds to a motion's result what it did to the rest of the scene."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rpent.episode.context import Context
from rpent.geometry.vectors import Array, vector
from skills.manipulation.holding import take_nearest
from skills.motion.arm import Arm
from skills.motion.collision import Blocked, Surroundings
from skills.motion.planner import named
from skills.motion.world import shapes_of
from skills.perception.scene.changes import displaced
from skills.perception.scene.senses import look, senses_of
from skills.perception.scene.thing import Thing

Motion = Callable[..., dict[str, Any]]

# Anything that the arm has passed this near to may have been touched.
_BRUSHED_M = 0.006


def observed(motion: Motion) -> Motion:
    """Keeps the scene model in step with a moving tool, and reports `disturbed`.

    It looks afterwards only if the arm came near to something or let something go.
    """

    @functools.wraps(motion)
    def run(context: Context, *args: Any, **arguments: Any) -> dict[str, Any]:
        senses = senses_of(context)
        if not context.info.senses_depth or senses.in_motion:
            return motion(context, *args, **arguments)
        with senses.moving():
            senses.update(context, thorough=False)
            arms = [Arm(context, name) for name in context.info.arms]
            loads = [arm.hand.load for arm in arms]
            for arm in arms:
                arm.hand.trace = [arm.state]
            obstacles = senses.scene.obstacles()
            result = motion(context, *args, **arguments)
            if (
                "blocked_by" in result
                and "xyz" in (blocked := result["blocked_by"])
                and "id" not in blocked
            ):
                result["blocked_by"] = named(arms[0], Blocked(**blocked)).report()
            if not context.moved:
                return result | {"disturbed": []}
            meant = {result.get("id"), *(load.shape.id for load in loads if load and load.shape)}
            meant |= set(result.get("contents", ()))
            return result | {"disturbed": _disturbed(context, arms, obstacles, meant)}

    return run


def _disturbed(
    context: Context, arms: list[Arm], obstacles: Array, meant: set[int | None]
) -> list[dict[str, Any]] | None:
    senses, scene = senses_of(context), senses_of(context).scene
    if context.caller.stop_reason:
        # The caller is waiting for the robot to be still, or the episode is over.
        return None
    near = _brushed(
        context, arms, Surroundings(obstacles, lambda points: np.full(points.shape[:-1], -1.0))
    )
    let_go = [arm.hand.let_go for arm in arms if arm.hand.let_go]
    if senses.before is None and not len(near) and not let_go:
        senses.valid_at = context.episode.observations.moment
        return []
    before: list[Thing] = senses.before or scene.things
    senses.before = before
    for arm in arms:
        if arm.holding and arm.hand.load is None:
            take_nearest(arm, scene)
        if arm.hand.load is not None and arm.hand.load.shape is not None:
            meant.add(arm.hand.load.shape.id)
        arm.hand.let_go = None
    for load, pose in let_go:
        if load.shape is not None and not any(
            arm.hand.load and arm.hand.load.shape is load.shape for arm in arms
        ):
            scene.leave(load.shape.id, load.shape.points, pose.carrying(load.place))
    views = look(context)
    views += (
        [
            view
            for view in scene.space.views[-2:]
            if view not in views and view.moment == views[0].moment
        ]
        if views
        else []
    )
    senses.valid_at = context.episode.observations.moment
    reports = (displaced(scene, thing, views, near) for thing in before if thing.id not in meant)
    return [report for report in reports if report]


def _brushed(context: Context, arms: list[Arm], around: Surroundings) -> Array:
    """(N, 3): the places at which an arm or its load came close to the scene."""
    found = [np.zeros((0, 3))]
    for arm in (each for each in arms if len(each.hand.trace) > 1):
        states, shapes = arm.hand.trace[1::2] + arm.hand.trace[-1:], shapes_of(context, arm.name)
        hands, gaps = vector([s.pose.matrix for s in states]), vector([s.opening for s in states])
        parts = around.of_hand(
            shapes, hands, gaps, arm.hand.load.hull if arm.hand.load else None, _BRUSHED_M
        )
        if shapes.body is not None and states[0].joints is not None:
            parts |= around.of_links(
                shapes, shapes.body.frames(np.array([s.joints for s in states])), _BRUSHED_M
            )
        found += [part.points[part.distances < _BRUSHED_M] for part in parts.values()]
        found += [hands[[s.felt > arm.info.gripper.contact_force for s in states], :3, 3]]
    return np.concatenate(found)
