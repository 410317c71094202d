"""How well each thing's pictures fit a name, by SigLIP."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.vectors import UP, Array, unit, vector
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import View

Embed = Callable[[Sequence[NDArray[np.uint8]], Sequence[str]], Array]
"""Gives a vector of length 1 for each picture, and then for each text."""

# A fit is this many times the cosine, as in SigLIP's logits: 1 more is e times the odds.
_SCALE = 112.0
_LEAST_SHOWN, _CROWDED, _SLACK_M = 0.25, 0.15, 0.006
# Cosines: of a tilt that needs no turning, and of a view that has no upright.
_UPRIGHT, _FROM_ABOVE = 0.85, 0.93
_STRIP, _BROAD_M = 0.17, 0.03
_SMALLEST_PX, _LARGER = 24, 1.3


@dataclass(frozen=True, eq=False)
class Picture:
    """What is kept of one look at a thing."""

    view: View
    side_px: int
    fill: float
    """The share of the square that is the thing."""
    vector: Array


class Likeness:
    """An episode's pictures by the id of their thing. A thing's best picture counts."""

    def __init__(self) -> None:
        self._pictures: dict[int, list[Picture]] = defaultdict(list)
        self._names: dict[str, Array] = {}

    def add(self, embed: Embed, things: Sequence[Thing], view: View, aimed_at: int = 0) -> None:
        """Picture the thing that the view was aimed at, and any that it shows larger."""
        for thing in things:
            had = self._pictures[thing.id]
            crops, fill = ([], 0.0) if any(p.view is view for p in had) else _crops(thing, view)
            largest = max((each.side_px for each in had), default=0) * (thing.id != aimed_at)
            if crops and len(crops[0]) > _LARGER * largest:
                had.append(Picture(view, len(crops[0]), fill, unit(embed(crops, []).sum(axis=0))))

    def fits(self, embed: Embed, name: str, things: Sequence[Thing]) -> Array:
        """About 7 for something else, and from 12 up for what the name fits."""
        wanted = unit(self._of_name(embed, name).sum(axis=0))
        rows = (
            [float(each.vector @ wanted) for each in self._pictures[thing.id]] for thing in things
        )
        return _SCALE * vector([max(row, default=0.0) for row in rows])

    def meaning(self, embed: Embed, first: str, second: str) -> float:
        """The cosine of two names: about 0.8 if they are unrelated, and 0.9 if akin."""
        return float(self._of_name(embed, first)[0] @ self._of_name(embed, second)[0])

    def _of_name(self, embed: Embed, name: str) -> Array:
        if name not in self._names:
            texts = [f"a photo of {name}.", f"a low resolution photo of {name}."]
            self._names[name] = embed([], texts)
        return self._names[name]

    def side_px(self, thing: Thing) -> int:
        """The side of its first picture, or 0."""
        return next((each.side_px for each in self._pictures[thing.id]), 0)

    def peeps(self, thing: Thing) -> bool:
        """Whether it is broad, and yet its pictures show only a strip of it."""
        fill = max((each.fill for each in self._pictures[thing.id]), default=0.0)
        return bool(fill < _STRIP and thing.footprint[1][1] > _BROAD_M)

    def between(self, first: Thing, second: Thing) -> float:
        """The cosine of the two most alike pictures of two things."""
        pairs = ((a, b) for a in self._pictures[first.id] for b in self._pictures[second.id])
        return max((float(a.vector @ b.vector) for a, b in pairs), default=0.0)


def _upright_axes(thing: Thing, view: View) -> Array:
    """(2, 2): down and right in the image, as the thing stands. A wrist may be upside down."""
    foot, top = view.frame.project(np.array([thing.position - 0.01 * UP, thing.position]))[0]
    down = unit(foot - top)
    if down[0] > _UPRIGHT or abs(view.frame.cam2world[2, 2]) > _FROM_ABOVE:
        return np.eye(2)
    return np.array([down, [-down[1], down[0]]])


def _crops(thing: Thing, view: View) -> tuple[list[NDArray[np.uint8]], float]:
    """A square around what the view shows of a thing, unless that is little, and its fill.

    If other things fill much of it, there is a second, in which they have the surface's colour.
    """
    cloud = thing.cloud[:: 1 + len(thing.cloud) // 2000]
    shown = cloud.xyz[view.compare(cloud.xyz, cloud.errors)[1]]
    if len(shown) < _LEAST_SHOWN * len(cloud):
        return [], 0.0
    axes = _upright_axes(thing, view)
    pixels = view.frame.project(shown)[0] @ axes.T
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    half = max(round(0.58 * (high - low).max()), _SMALLEST_PX // 2)
    square = np.mgrid[-half : half + 1, -half : half + 1].reshape(2, -1).T
    grid = np.rint((np.rint((low + high) / 2) + square) @ axes).astype(np.intp).T
    rows, cols = np.clip(grid.T, 0, np.subtract(view.frame.size, 1)).T
    points, rgb = view.points(rows, cols), view.frame.rgb[rows, cols]
    slack, beyond = _SLACK_M + 3 * cloud.error, (grid != [rows, cols]).any(axis=0)
    bare = np.abs(points[:, 2] - thing.space.table_z(points)) < slack
    others = ~bare & ~beyond & (view.depth[rows, cols] > 0)
    others[others] = np.isinf(thing.tree.query(points[others], distance_upper_bound=slack)[0])
    blank = np.median(rgb[bare], axis=0) if bare.sum() > 10 else 128
    painted = [beyond, beyond | others][: 1 + (others.mean() > _CROWDED)]
    crops = [
        np.where(each[:, None], blank, rgb).astype(np.uint8).reshape(2 * half + 1, -1, 3)
        for each in painted
    ]
    return crops, float(1 - (bare | others | beyond).mean())
