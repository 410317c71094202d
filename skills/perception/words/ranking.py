"""Decides from their fits which things a name may mean, and which deserve a closer look."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from rpent.geometry.vectors import Mask, vector
from skills.perception.scene.thing import Thing
from skills.perception.words.description import Description
from skills.perception.words.naming import Namer, unlike

# These are fits, as `Likeness.fits` gives them, and differences between fits.
ABSENT, RECOGNISED, _CERTAIN = 10.2, 12.0, 17.0
_TIE, SAME_KIND, _FAR = 0.5, 3.2, 100.0
# A closer look may raise a small picture's fit above that of one which is this far ahead.
_CATCHES_UP = 4.2
# Each piece of other evidence makes up for this much.
_BACKING = 1.2
# A closer look adds little to a picture with this side.
_LEGIBLE_PX = 80
_PACKET_M, _FURNITURE_M = 0.1, 0.2

log = logging.getLogger(__name__)


class Ranking:
    """Some things in the order of their fit to a description's name, the best first."""

    def __init__(self, namer: Namer, wanted: Description, things: Sequence[Thing]) -> None:
        self._namer, self._wanted = namer, wanted
        fits = namer.fits(wanted.singular, things)
        order = np.argsort(-fits, kind="stable")
        self.things, self.fits = [things[n] for n in order], fits[order]
        self._lengths = vector([thing.footprint[1][0] for thing in self.things])
        self._chosen = self._of_the_kind()
        ranks = zip(self.things, self.fits.round(1).tolist(), strict=True)
        log.debug("%r fits %s", wanted.name, {thing.id: fit for thing, fit in ranks})

    @property
    def meant(self) -> list[Thing]:
        """Those that the name may mean. Other words have to choose among them."""
        return [thing for thing, kept in zip(self.things, self._chosen, strict=True) if kept]

    @property
    def is_weak(self) -> bool:
        """Whether the best fits poorly, or something else fits nearly as well."""
        return bool(self.fits[0] < max(RECOGNISED, 1 + self.fits[~self._chosen].max(initial=0)))

    def is_absent(self, *, by_part: bool) -> bool:
        """With `by_part`, it is sought for a part, so having parts counts as evidence."""
        fits = self.fits
        # Furniture is often cut off by the image's edge. A stated place or a wide lead counts too.
        backed = self._lengths[0] > _FURNITURE_M or bool(self._wanted.relations)
        backed |= len(fits) > 1 and fits[0] > fits[1] + _CATCHES_UP - 1
        has_part = by_part and bool(self.things[0].parts)
        return bool(fits[0] < ABSENT - _BACKING * backed - _BACKING * has_part)

    def doubtful(self) -> list[Thing]:
        """Those that might fit better from nearer, the likeliest first."""
        fits, lengths, likeness, wanted = (
            self.fits,
            self._lengths,
            self._namer.likeness,
            self._wanted,
        )
        qualified = wanted.several or wanted.any_one or wanted.positions or wanted.relations
        leaders = self._chosen if qualified else np.arange(len(fits)) == 0
        sides = vector([likeness.side_px(thing) for thing in self.things])
        clear = fits[0] > RECOGNISED and sides[0] >= _LEGIBLE_PX
        window = 1.5 if fits[0] > _CERTAIN else 3.0 if clear else _CATCHES_UP
        rivals = ~leaders & (fits > fits[0] - window) if fits[0] > ABSENT else ~leaders
        if not rivals.any() and fits[0] >= RECOGNISED:
            return []
        # A label may face away from the camera, and a book may show only its edge.
        edge_on = leaders & (fits < ABSENT + 0.5) & (lengths < _FURNITURE_M)
        worth = (rivals | leaders) & ((sides < _LEGIBLE_PX) | (lengths < _PACKET_M) | edge_on)
        hopes = fits + 5 * np.log2(_LEGIBLE_PX / np.maximum(sides, 20)) - leaders * clear
        if fits[0] < _CERTAIN - 2:
            # A thing that peeps out from behind another could be anything.
            peeping = np.array([likeness.peeps(t) for t in self.things]) & (lengths < _PACKET_M)
            worth, hopes = worth | peeping, np.where(peeping, np.maximum(hopes, fits[0]), hopes)
        return [self.things[n] for n in np.argsort(-hopes) if worth[n]]

    def _of_the_kind(self) -> Mask:
        best, wanted, behind = self.things[0], self._wanted, self.fits[0] - self.fits
        twins = np.array([self._namer.are_twins(best, thing) for thing in self.things])
        if not (wanted.several or wanted.positions or wanted.relations):
            return np.asarray(behind < np.where(twins, SAME_KIND, _TIE))
        behind = behind + 8 * vector([unlike(best, thing) for thing in self.things])
        # "The left one" implies a second, and "the middle one" suggests a third.
        second, third = np.sort([*behind, _FAR, _FAR])[[(wanted.count or 2) - 1, 2]]
        enough = second if wanted.positions or wanted.count else 0.0
        if "middle" in wanted.positions and third < _CATCHES_UP:
            enough = third
        return np.asarray(twins | (behind <= max(SAME_KIND, enough * (enough < 2 * SAME_KIND))))
