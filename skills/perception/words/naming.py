"""Ranks things for a name: by their pictures, and by the colours and shapes that it states."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rpent.geometry.vectors import Array, length, vector
from skills.perception.scene.model import Scene
from skills.perception.scene.thing import Thing
from skills.perception.words.likeness import Embed, Likeness
from skills.perception.words.vocabulary import HUES, PROPORTIONS

# What a thing's fit loses if a word contradicts what is measured, or its load explains the fit.
_WRONG_COLOUR, _WRONG_SHAPE, _EXPLAINED = 1.5, 3.0, 4.0
_AKIN = (0.845, 0.88)
_TWINS_COSINE, _TWINS_UNLIKE, _TWINS_RGB = 0.75, 0.1, 22.0


@dataclass(frozen=True)
class Namer:
    """Gives fits on the scale of `Likeness.fits`."""

    scene: Scene
    likeness: Likeness
    embed: Embed

    def fits(self, name: str, things: Sequence[Thing]) -> Array:
        every = self.scene.things
        seen = dict(zip(every, self.likeness.fits(self.embed, name, every), strict=True))
        words = name.replace("-", " ").split()
        wrong_colours = vector([_wrong_colours(words, thing) for thing in things])
        fits = vector([seen[thing] for thing in things])
        # Lighting may spoil every thing's colour, so it only tells them apart.
        fits -= _WRONG_COLOUR * np.minimum(wrong_colours, 1) * (wrong_colours.min() == 0)
        for index, thing in enumerate(things):
            low, high = PROPORTIONS.get(words[-1], (0, np.inf))
            if not low <= np.ptp(thing.cloud.xyz[:, 2]) / thing.footprint[1][0] <= high:
                fits[index] -= _WRONG_SHAPE
            # A stove with a pan on it looks like a pan.
            if any(other.base is thing and seen[other] > seen[thing] - 1 for other in every):
                fits[index] -= _EXPLAINED * (thing.rim is None)
        chests = np.array([any(p.kind == "drawer" for p in self.scene.parts(t)) for t in things])
        if chests.any() and not chests.all():
            # With its bars, a chest of drawers also looks like an oven or a rack.
            akin = self.likeness.meaning(self.embed, name, "furniture with drawers")
            fits -= chests * np.interp(akin, _AKIN, [_WRONG_SHAPE, 0])
        return fits

    def are_twins(self, first: Thing, second: Thing) -> bool:
        """Whether they have the same size and colour, and their pictures are alike."""
        colours = (np.median(each.cloud.rgb, axis=0) for each in (first, second))
        return first is second or (
            unlike(first, second) < _TWINS_UNLIKE
            and length(np.subtract(*colours)) < _TWINS_RGB
            and _hues(first) == _hues(second)
            and self.likeness.between(first, second) > _TWINS_COSINE
        )


def unlike(first: Thing, second: Thing) -> float:
    """0 for the same size, and 0.7 for twice the size."""
    sizes = [vector([*each.footprint[1], each.height]) + 0.01 for each in (first, second)]
    return float(np.abs(np.log(sizes[0] / sizes[1])).mean())


def _wrong_colours(words: list[str], thing: Thing) -> int:
    """If the name gives colours: how many hues it has that the thing lacks, or the reverse."""
    if not {*words[:-1]} & {*HUES, "white", "black", "grey", "gray"}:
        return 0
    return len(_hues(thing) ^ {HUES[word] for word in words if word in HUES})


def _hues(thing: Thing) -> set[str]:
    return {HUES[word] for word in thing.colour.split() if word in HUES}
