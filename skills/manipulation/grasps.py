"""Turns pinches into poses of the hand, from any direction that has room and is in reach."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from rpent.body import FINGERS, HAND
from rpent.geometry.clusters import Indices
from rpent.geometry.pose import Pose, wrapped
from rpent.geometry.vectors import UP, Array, vector
from skills.manipulation.pinches import WALL_M, Pinches
from skills.motion.collision import Blocked, Surroundings, nearest_part
from skills.motion.planner import Planner

STANDOFF_M = 0.05
"""The length of the last straight move to a grasp."""

_TILTS = (0.0, 0.45, -0.45, 0.9, -0.9, 1.3, -1.3)
_MOST_PINCHES = 60
_WALL_GIVE_M = 0.008
# Besides a thing's width. The first leaves most room for error, and the last fits tight spots.
_PLAYS_M = (0.034, 0.022, 0.012)
_COST_PER_TILT, _COST_PER_TURN, _COST_OF_STRAIN, _COST_OF_TIGHTNESS = 0.022, 0.003, 0.03, 0.03


@dataclass(frozen=True, eq=False)
class Grasps:
    """N grasps. Index it as an array for some of them."""

    hands: Array
    """(N, 4, 4)"""
    widths: Array
    openings: Array
    """Of the fingers, on the way in."""
    costs: Array

    def __len__(self) -> int:
        return len(self.costs)

    def __getitem__(self, which: Any) -> Grasps:
        return Grasps(*(getattr(self, each.name)[which] for each in fields(self)))

    def pose(self, index: int) -> Pose:
        return Pose.from_matrix(self.hands[index])


def rank_grasps(
    planner: Planner, pinches: Pinches, own: Surroundings, *, tilted: bool, yaw: float | None = None
) -> Grasps | Blocked:
    """The best first, or what is in the way of the firmest. `own` is the thing itself.

    The planner's surroundings are everything else.
    """
    pinches = _varied(pinches)
    tilts = vector(_TILTS if tilted else _TILTS[:1])
    which, tilt = np.repeat(np.arange(len(pinches)), len(tilts)), np.tile(tilts, len(pinches))
    chosen, shapes, widest = pinches[which], planner.shapes, planner.arm.info.max_opening
    hands = _hands(chosen, tilt)
    costs = chosen.costs + _COST_PER_TILT * np.abs(tilt)

    palms = {HAND: planner.around.clearance(shapes.palm, hands, 0.015)}
    room = np.minimum(palms[HAND].distances, own.clearance(shapes.palm, hands, 0.004).distances * 4)
    if not (room > 0).any():
        return nearest_part(palms)
    hands, widths = hands[room > 0], chosen.widths[room > 0]
    costs = (costs + _COST_OF_TIGHTNESS * (1 - room / 0.015))[room > 0]

    # A finger may come down on the sloping wall of a dish, and slides along it.
    give = _WALL_GIVE_M * (widths <= WALL_M)
    openings, best = np.zeros(len(hands)), np.full(len(hands), np.inf)
    blocked = None
    for rank, play in enumerate(_PLAYS_M):
        if not (todo := best > 0.006 * rank).any():
            break
        gaps = np.minimum(np.round(widths[todo] + play, 2), widest)
        sides = shapes.fingers(hands[todo], gaps).reshape(-1, 4, 4)
        others = planner.around.clearance(shapes.finger, sides, 0.008, table=False)
        blocked = blocked or nearest_part({FINGERS: others})
        room = others.distances.reshape(2, -1).min(axis=0)
        inside = (
            own.clearance(shapes.finger, sides, 0.004, table=False)
            .distances.reshape(2, -1)
            .min(axis=0)
        )
        lowest = planner.around.above_table(shapes.finger, sides).reshape(2, -1).min(axis=0)
        cost = (
            0.006 * rank
            + _COST_OF_TIGHTNESS * (1 - room / 0.008)
            + 0.01 * np.minimum(1, 1 - inside / 0.004)
        )
        cost[(room < 0) | (inside < -give[todo]) | (lowest < -0.001)] = np.inf
        better = np.flatnonzero(todo)[cost < best[todo]]
        openings[better], best[better] = gaps[cost < best[todo]], cost[cost < best[todo]]
    if not (clear := np.isfinite(best)).any():
        return blocked or Blocked(FINGERS)

    found = Grasps(hands, widths, openings, costs + best)[clear][np.tile(np.arange(clear.sum()), 2)]
    found.hands[len(found) // 2 :] *= [-1, -1, 1, 1]
    wanted = planner.arm.info.home_yaw if yaw is None else yaw
    turns = np.abs([wrapped(math.atan2(hand[1, 0], hand[0, 0]) - wanted) for hand in found.hands])
    fit, strain = planner.screen(found.hands)
    costs = (
        found.costs + _COST_PER_TURN * turns * (1 if yaw is None else 10) + _COST_OF_STRAIN * strain
    )
    found = Grasps(found.hands, found.widths, found.openings, costs)[fit]
    if not len(found):
        return Blocked("arm", reason="No way to hold it is within the arm's reach.")
    return found[np.argsort(found.costs)]


def _varied(pinches: Pinches) -> Pinches:
    """The best of each neighbourhood, so that one blocked side does not hide the others."""
    places = np.floor(pinches.points / [0.03, 0.03, 0.024])
    keys = np.column_stack([places, np.round(pinches.headings / 0.26)])
    chosen = spread_out(keys, places, _MOST_PINCHES)
    spare = np.setdiff1d(np.arange(len(pinches)), chosen)[
        : max(0, _MOST_PINCHES // 2 - len(chosen))
    ]
    return pinches[np.union1d(chosen, spare)]


def spread_out(fine: Array, coarse: Array, count: int) -> Indices:
    """Of ranked things with two keys: the best of each coarse key, and then of each fine one."""
    first, then = (np.sort(np.unique(keys, True, axis=0)[1]) for keys in (coarse, fine))
    return np.sort(np.concatenate([first, then[~np.isin(then, first)]])[:count])


def _hands(pinches: Pinches, tilts: Array) -> Array:
    """(N, 4, 4): pointing down, and then tilted about the fingers' axis."""
    axes = np.column_stack([np.cos(pinches.headings), np.sin(pinches.headings), 0 * tilts])
    approaches = np.sin(tilts)[:, None] * np.cross(axes, UP) - np.cos(tilts)[:, None] * UP
    hands = np.tile(np.eye(4), (len(tilts), 1, 1))
    hands[:, :3] = np.stack([np.cross(axes, approaches), axes, approaches, pinches.points], axis=-1)
    return hands
