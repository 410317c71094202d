"""Tells whether a thing is still where it was."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rpent.geometry.neighbours import nearest
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, length
from skills.perception.scene.model import Scene
from skills.perception.scene.registration import register
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import View

# Less than this cannot be told from the error of two measurements.
_LEAST_M = 0.01
_LEAST_POINTS = 12


def displaced(
    scene: Scene, thing: Thing, views: Sequence[View], touched: Array
) -> dict[str, Any] | None:
    """A report if the views show that an earlier thing has moved, or cannot show that it has not.

    Only a thing with a point near one of `touched` (N, 3) is doubted for being hidden.
    """
    cloud = thing.cloud
    tests = [view.compare(cloud.xyz, cloud.errors) for view in views]
    through, shown = (np.any([test[n] for test in tests], axis=0) for n in (0, 1))
    if through.sum() < max(_LEAST_POINTS, 0.02 * (through | shown).sum()):
        hidden = (through | shown).sum() < _LEAST_POINTS
        doubted = hidden and len(touched) and nearest(thing.tree, touched)[0].min() < 0.01
        return {"id": thing.id, "moved_m": None, "xyz": thing.position} if doubted else None
    if (now := scene.thing(thing.id)) is None:
        return {"id": thing.id, "moved_m": None, "xyz": thing.position}
    middle = cloud.xyz.mean(axis=0)
    still, shifted = Pose(np.zeros(3), np.eye(3)), Pose(now.position - thing.position, np.eye(3))
    fits = [register(thing.tree, now.cloud.xyz, guess, 0.04) for guess in (still, shifted)]
    motion, miss = min(fits, key=lambda fit: fit[1])
    if miss < 0.004 + 2 * now.cloud.error:
        moved = length(motion.to_world(middle) - middle)
        tipped = motion.rotation[2, 2] < 0.85
    else:
        moved = length(now.cloud.xyz.mean(axis=0) - middle)
        tipped = abs(now.height - thing.height) > 0.3 * thing.height
    if moved < _LEAST_M and not tipped:
        return None
    return {"id": thing.id, "moved_m": moved, "xyz": now.position} | (
        {"tipped": True} if tipped else {}
    )
