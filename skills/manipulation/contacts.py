"""The places at which a hand can work a drawer or a door: pinches, hooks and pushes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from rpent.geometry.pose import Pose, from_axes, turned
from rpent.geometry.vectors import UP, Array, length, unit
from skills.perception.scene.part import Front

# A panel's far side is not seen, and may be this much farther off.
_CLEAR_OF_PANEL_M = 0.015

Contact = tuple[str, Pose, float, float]
"""A technique, the hand's pose, the fingers' opening on the way in, and a cost."""


def pinches(front: Front) -> Iterator[Contact]:
    assert front.bar is not None
    upright = abs(unit(front.bar)[2]) > 0.7
    for pitch, turn, opening in itertools.product(
        (0.15, 0.4, 0.65, 0.9), (0, 0.45, -0.45), (0.05, 0.04, 0.03)
    ):
        ahead = turned(np.eye(3), turn * UP) @ -front.outward
        approach = math.cos(pitch) * ahead - math.sin(pitch) * UP
        rotation = from_axes(approach, np.cross(approach, front.bar))
        rise = max(0.0, length(front.bar) / 2 - 0.03) * upright
        cost = 0.03 * abs(pitch - 0.3) + 0.025 * abs(turn) + 0.5 * (0.05 - opening)
        yield "pinch", Pose(front.position + rise * UP + 0.003 * approach, rotation), opening, cost


def hooks(front: Front) -> Iterator[Contact]:
    """Shut fingers reach down behind a level bar."""
    assert front.bar is not None
    if abs(unit(front.bar)[2]) < 0.7:
        for pitch, back, up in itertools.product(
            (0.7, 0.8, 0.9, 1.15, 1.4), (0.008, 0.011, 0.015, 0.019), (0.0, 0.005, 0.009, 0.013)
        ):
            rotation = from_axes(-math.cos(pitch) * front.outward - math.sin(pitch) * UP, front.bar)
            yield (
                "hook",
                Pose(front.position - back * front.outward + up * UP, rotation),
                0.0,
                0.05 + 4 * up,
            )


def pushes(front: Front, side: Array, finger: float) -> Iterator[Contact]:
    """A fist on the `side` of a panel: high on it, or on its handle."""
    across = np.cross(UP, front.outward)
    face, lateral = front.face, front.face @ across
    depth, top = float(np.quantile(face @ side, 0.9)), float(face[:, 2].max())
    spots = [(float(front.position @ across), 0.0)]
    if front.hinge is not None:
        hinge = float(front.hinge @ across)
        tip = float(lateral[np.abs(lateral - hinge).argmax()])
        spots = [
            (hinge + share * (tip - hinge), cost)
            for share, cost in ((0.6, 0.0), (0.45, 0.015), (0.9, 0.01))
        ]
    places = [
        ((depth + finger + _CLEAR_OF_PANEL_M) * side + at * across + (top - below) * UP, cost)
        for at, cost in spots
        for below in (0.02, 0.045)
    ]
    if front.bar is not None and front.kind == "drawer":
        places = [
            (front.position + (finger + 0.008) * side + up * UP, 0.0) for up in (0.0, -0.006)
        ] + places
    for (place, cost), pitch in itertools.product(places, (0.5, 0.8, 1.1, math.pi / 2)):
        approach = -math.cos(pitch) * side - math.sin(pitch) * UP
        yield (
            "push",
            Pose(place, from_axes(approach, across)),
            0.0,
            cost + 0.01 * (math.pi / 2 - pitch),
        )
