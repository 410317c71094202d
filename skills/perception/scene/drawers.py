"""Finds the space in an open drawer from its front, where its thin walls show too badly."""

from __future__ import annotations

import numpy as np

from rpent.geometry.fits import fit_rectangle
from rpent.geometry.vectors import UP, vector
from skills.perception.scene.part import Front, Hollow
from skills.perception.scene.thing import Thing

_WALL_M, _CELL_M = 0.015, 0.006
_LEAST_SIDE_M, _LEAST_FLOOR_POINTS = 0.03, 100


def with_drawers(thing: Thing, fronts: list[Front], hollows: list[Hollow]) -> list[Hollow]:
    """`hollows`, with an open drawer's whole space in place of any scraps that were found of it.

    A depth camera loses the edges of thin walls, and a basin with a gap in its wall holds no water.
    """
    for front in (each for each in fronts if each.kind == "drawer" and each.is_open):
        if (whole := _behind(thing, front)) is None:
            continue
        over = [h for h in hollows if h.entrance is None and _overlap(h, whole)]
        if not any(h.floor_seen and len(h.places) > len(whole.places) / 2 for h in over):
            hollows = [whole, *(each for each in hollows if each not in over)]
    return hollows


def _overlap(one: Hollow, other: Hollow) -> bool:
    return bool(np.linalg.norm(other.places - one.position[:2], axis=1).min() < 2 * _WALL_M)


def _behind(thing: Thing, front: Front) -> Hollow | None:
    """The box between a drawer's front and its carcass, if a camera has seen some of its floor."""
    axes = np.column_stack([front.outward, np.cross(UP, front.outward), UP])
    local, panel = thing.cloud.xyz @ axes, front.position @ front.outward - front.stands_off
    left, right = np.quantile(front.face @ axes[:, 1], [0.005, 0.995])
    low, high = vector([panel - front.opened, left + _WALL_M]), vector([panel, right]) - _WALL_M
    inside = ((local[:, :2] > low) & (local[:, :2] < high)).all(axis=1)
    level = local[inside & (thing.cloud.normals[:, 2] > 0.95), 2]
    level = level[level < front.position[2]]
    if (high - low).min() < _LEAST_SIDE_M or len(level) < _LEAST_FLOOR_POINTS:
        return None
    floor, brim = float(np.median(level)), float(front.face[:, 2].max())
    grid = np.mgrid[low[0] : high[0] : _CELL_M, low[1] : high[1] : _CELL_M].reshape(2, -1).T
    places = grid @ axes[:2, :2].T
    centre, sides, heading = fit_rectangle(places)
    size = vector([*sides + _CELL_M, brim - floor])
    return Hollow("opening", vector([*centre, floor]), places, size, heading)
