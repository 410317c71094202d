"""How well each thing's pictures fit a name, by SigLIP."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rpent.geometry.vectors import Array, vector
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import View

Embed = Callable[[Sequence[NDArray[np.uint8]], Sequence[str]], Array]
"""Gives a vector of length 1 for each picture, and then for each text."""

# A fit is this many times the cosine, as in SigLIP's logits: 1 more is e times the odds.
_SCALE = 112.0
_LEAST_SHOWN = 0.25
_SMALLEST_PX, _LARGER = 24, 1.3


@dataclass(frozen=True, eq=False)
class Picture:
    """What is kept of one look at a thing."""

    view: View
    side_px: int
    vector: Array


class Likeness:
    """An episode's pictures by the id of their thing. A thing's best picture counts."""

    def __init__(self) -> None:
        self._pictures: dict[int, list[Picture]] = defaultdict(list)
        self._names: dict[str, Array] = {}

    def add(self, embed: Embed, things: Sequence[Thing], view: View) -> None:
        """Picture those of the things that this view shows larger than their first picture did."""
        crops = {}
        for thing in things:
            had = self._pictures[thing.id]
            crop = None if any(each.view is view for each in had) else _crop(thing, view)
            if crop is not None and (not had or len(crop) > _LARGER * had[0].side_px):
                crops[thing.id] = crop
        if crops:
            for (id, crop), row in zip(crops.items(), embed([*crops.values()], []), strict=True):
                self._pictures[id].append(Picture(view, len(crop), row))

    def fits(self, embed: Embed, name: str, things: Sequence[Thing]) -> Array:
        """About 7 for something else, and from 12 up for what the name fits."""
        if name not in self._names:
            self._names[name] = embed([], [f"a photo of a {name}."])[0]
        rows = ([p.vector @ self._names[name] for p in self._pictures[t.id]] for t in things)
        return _SCALE * vector([max(row, default=0.0) for row in rows])

    def side_px(self, thing: Thing) -> int:
        """The side of its first picture, or 0."""
        return next((each.side_px for each in self._pictures[thing.id]), 0)

    def between(self, first: Thing, second: Thing) -> float:
        """The cosine of the two most alike pictures of two things."""
        pairs = ((a, b) for a in self._pictures[first.id] for b in self._pictures[second.id])
        return max((float(a.vector @ b.vector) for a, b in pairs), default=0.0)


def _crop(thing: Thing, view: View) -> NDArray[np.uint8] | None:
    """A square around what the view shows of a thing. None if that is little of it."""
    cloud = thing.cloud[:: 1 + len(thing.cloud) // 2000]
    shown = cloud.xyz[view.compare(cloud.xyz, cloud.errors)[1]]
    if len(shown) < _LEAST_SHOWN * len(cloud):
        return None
    pixels = view.frame.project(shown)[0]
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    half = max(round(0.58 * (high - low).max()), _SMALLEST_PX // 2)
    row, col = np.rint((low + high) / 2).astype(int)
    box = (col - half, row - half, col + half + 1, row + half + 1)
    return np.asarray(Image.fromarray(view.frame.rgb).crop(box))
