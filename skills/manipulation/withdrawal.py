"""Finds how far to open the fingers, and which way to leave, so that a load stays behind."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rpent.geometry.fits import directions
from rpent.geometry.vectors import UP, Array, unit, vector
from skills.motion.arm import Arm
from skills.motion.collision import Surroundings, least
from skills.motion.planner import PASS, TIGHT_M, Leg, Planner, Route
from skills.perception.scene.senses import senses_of

_WITHDRAW = replace(PASS, tolerance=0.012, touches=3, brakes=False)
_SLIP_OUT = replace(_WITHDRAW, tolerance=0.008, lead=0.03)
# Besides the load's width.
_PLAYS_M = vector([0.03, 0.045, 0.02, 0.012])
# The fingers are off the load after the first of these, and the hand is clear after the second.
_OFF_M, _CLEAR_M = 0.04, 0.06
_ROOMY_M = 0.008
_HANGS_WITHIN_M, _LEAST_POINTS = 0.06, 30


@dataclass(frozen=True, eq=False)
class Withdrawal:
    """The fingers' opening, and the moves after they have opened."""

    opening: float
    legs: Sequence[Leg]


def way_out(arm: Arm, load: Array, came_from: Array) -> Withdrawal:
    """`load` (N, 3) stays where it is. `came_from` leads to where the hand came in."""
    planner, here = Planner.now(arm), arm.pose
    around = Surroundings(np.concatenate([planner.around.points, load]), planner.around.table_z)
    back, out = -here.rotation[:, 2], unit(came_from)
    sideways = directions(np.arange(8) * np.pi / 4) @ here.rotation[:, :2].T
    ways = [back, out, UP, *(unit(back + lean * way) for lean in (0.4, 0.9) for way in sideways)]
    held = arm.state.opening if arm.context.info.senses_opening else arm.info.max_opening
    gaps = np.minimum(np.round(held + _PLAYS_M, 2), arm.info.max_opening)
    options = list(itertools.product(gaps, ways))
    shares = np.linspace(0, 1, 5)
    hands = vector([here.moved(s * _OFF_M * way).matrix for _, way in options for s in shares])
    openings = np.repeat([gap for gap, _ in options], len(shares))
    room = least(around.of_hand(planner.shapes, hands, openings, None, _ROOMY_M))
    room = room.reshape(len(options), -1)
    scores = room.min(axis=1) + room.mean(axis=1) + [0.002 * way @ back for _, way in options]
    ranked = [options[index] for index in np.argsort(-scores, kind="stable")]
    for gap, way in ranked[:3]:
        off = here.moved(_OFF_M * way)
        for onward in (back, out, UP):
            legs = [
                Leg("withdraw", off, _SLIP_OUT, TIGHT_M),
                Leg("withdraw", off.moved(_CLEAR_M * onward), _WITHDRAW, TIGHT_M),
            ]
            if isinstance(Planner(arm, around, float(gap)).follow(legs), Route):
                return Withdrawal(float(gap), legs)
    gap, way = ranked[0]
    gently = replace(_SLIP_OUT, touches=1.5)
    return Withdrawal(float(gap), [Leg("withdraw", here.moved(1.5 * _OFF_M * way), gently)])


def came_along(arm: Arm, left: Array) -> bool:
    """Whether the scene shows something at the open fingers, clear of where a load was left."""
    points, tips = senses_of(arm.context).scene.space.cloud, arm.pose.position
    fresh = points.xyz[
        (np.linalg.norm(points.xyz - tips, axis=1) < _HANGS_WITHIN_M) & (points.owners == 0)
    ]
    return int((fresh[:, 2] > left[:, 2].max() + 0.02).sum()) > _LEAST_POINTS
