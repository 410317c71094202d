"""Chooses the things that a description means, and says when it cannot."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

import numpy as np

from rpent.geometry.vectors import Array, vector
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Front, Hollow, Part
from skills.perception.scene.target import Target
from skills.perception.scene.thing import LARGEST_LOAD_M, Thing
from skills.perception.words.description import Description, Relation
from skills.perception.words.layout import Layout, rests_on
from skills.perception.words.naming import Namer
from skills.perception.words.ranking import ABSENT, RECOGNISED, SAME_KIND, Ranking
from skills.perception.words.vocabulary import SURFACES

T = TypeVar("T")
Use = Literal["pick", "place", "open", "close", "turn"]
"""What is to be done with a thing, which rules out those that do not allow it."""

_RESTING = ("on", "on_top", "in", "from")
_PARTS_FOR = {"open": ["drawer", "door"], "close": ["drawer", "door"], "turn": ["knob"]}
# Two things whose costs differ by less than this fit a word of place equally.
_TIE_M = 0.008
_SLIVER_M = 0.035


class NotFound(Exception):
    """Nothing fits a description, or several things fit it as well as each other."""

    def __init__(self, problem: str, reason: str, candidates: Sequence[int] = ()) -> None:
        super().__init__(reason)
        self.problem, self.candidates = problem, list(candidates)
        """The word absent or ambiguous, and the ids of the likeliest things or parts."""


@dataclass(eq=False)
class Grounder:
    """One attempt at a description. It notes what a closer look could settle."""

    scene: Scene
    namer: Namer
    taken: Collection[int] = ()
    """The ids of things that other words have named."""
    doubtful: list[Thing] = field(default_factory=list)
    """Things that might fit better from nearer, the likeliest first."""
    unexplored: list[Thing] = field(default_factory=list)
    """Things that may have a part which no view has shown."""
    weak: list[str] = field(default_factory=list)
    """The names that fit their best thing poorly, or another thing nearly as well."""
    score: float = 0.0
    """The best fit of the last name. That is the thing's own, as landmarks are found first."""

    def find(self, wanted: Description, use: Use | None = None) -> list[Target]:
        """One target, unless several are asked for. Raises `NotFound`."""
        layout = Layout(self.scene)
        if not wanted.part and wanted.name in {*SURFACES, ""}:
            if (spot := layout.free_spot(wanted.positions)) is None:
                raise NotFound("absent", "No bare surface with room is in view.")
            return [Target(spot)]
        landmarks = [self._landmarks(wanted, relation) for relation in wanted.relations]
        others = {each.thing.id for found in landmarks for each in found if each.thing}
        # "The middle one" is counted among all of them.
        others |= set() if wanted.positions else {*self.taken}
        pool = self._allowing(wanted, use, [t for t in self.scene.things if t.id not in others])
        for relation, found in zip(wanted.relations, landmarks, strict=True):
            if relation.kind in _RESTING and not relation.negated:
                there = [t for t in pool if layout.of_relation(relation.kind, t, found) < np.inf]
                pool = there or pool
        things = self._named(wanted, pool, has_part=bool(wanted.part or use in _PARTS_FOR))
        for relation, found in zip(wanted.relations, landmarks, strict=True):
            costs = vector([layout.of_relation(relation.kind, each, found) for each in things])
            if relation.negated:
                best = int(costs.argmin()) if np.isfinite(costs).any() else None
                costs = np.where(np.arange(len(things)) == best, np.inf, 0.0)
            elif wanted.several or wanted.positions:
                costs = np.where(np.isfinite(costs), 0.0, np.inf)
            things = _best(things, costs, lambda thing: thing.id)
        for position in wanted.positions:
            things = _best(things, layout.of_things(position, things), lambda thing: thing.id)
        if wanted.part:
            return self._parts(wanted, use, things)
        things = _counted(wanted, things, lambda thing: thing.id)
        return [Target(thing.position, thing, exact=False) for thing in things]

    def _landmarks(self, wanted: Description, relation: Relation) -> list[Target]:
        """Their own parts need not show: a bowl that is in a drawer hides some of it."""
        if base := self._base(wanted, relation):
            return [Target(base.position, base, exact=False)]
        free = replace(self, taken=())
        found = []
        for landmark in relation.landmarks:
            try:
                found += free.find(landmark)
            except NotFound:
                if not landmark.part:
                    raise
                found += free.find(replace(landmark, part_positions=(), any_one=True))
        return found

    def _base(self, wanted: Description, relation: Relation) -> Thing | None:
        """What a thing is on or in is partly hidden by it, so the two are chosen as a pair."""
        base, things = relation.landmarks[0], self.scene.things
        plain = base == Description(base.name) and base.name not in {*SURFACES, ""}
        if relation.kind not in _RESTING or relation.negated or not (plain and wanted.name):
            return None
        own, bases = (self.namer.fits(name, things) for name in (wanted.singular, base.name))
        # Of a base that hardly shows, a picture tells little.
        hidden = [t.footprint[1][1] < _SLIVER_M and t.base is None for t in things]
        bases = np.where(hidden, np.maximum(bases, ABSENT), bases)
        pairs = [
            (bases[lower], things[lower])
            for upper, lower in itertools.permutations(range(len(things)), 2)
            if own[upper] > own.max() - 2 * SAME_KIND
            and rests_on(things[upper], things[lower])
            and bases[lower] > max(bases.max() - SAME_KIND, ABSENT - SAME_KIND)
        ]
        return max(pairs, key=lambda pair: pair[0])[1] if pairs else None

    def _allowing(self, wanted: Description, use: Use | None, pool: list[Thing]) -> list[Thing]:
        """Those that have the part or the size for it. A part may be on a side that is not seen."""
        if use == "pick" and not wanted.part:
            return [thing for thing in pool if thing.footprint[1][0] < LARGEST_LOAD_M]
        kinds = [wanted.part] if wanted.part else _PARTS_FOR.get(str(use))
        if not kinds:
            return pool
        having = [t for t in pool if any(_is_a(p, kinds) for p in self.scene.parts(t))]
        large = [t for t in pool if t.rim is None and t.footprint[1][0] > 0.15]
        if having and wanted.name and large:
            fits = self.namer.fits(wanted.name, large)
            large = [t for t, fit in zip(large, fits, strict=True) if fit > RECOGNISED + 1]
        return (
            (having or large) if not wanted.name else [t for t in pool if t in having or t in large]
        )

    def _named(self, wanted: Description, pool: list[Thing], *, has_part: bool) -> list[Thing]:
        """Those that the name may mean, the likeliest first."""
        if not pool:
            raise NotFound("absent", "Nothing that is in view would do.")
        if not wanted.name:
            return pool
        ranking = Ranking(self.namer, wanted, pool)
        self.doubtful += ranking.doubtful()
        self.weak += [wanted.name] * ranking.is_weak
        self.score = float(ranking.fits[0])
        if ranking.is_absent(by_part=has_part):
            ids = [thing.id for thing in ranking.things[:3]]
            raise NotFound("absent", f"Nothing in view looks like {wanted.name!r}.", ids)
        return ranking.meant

    def _parts(self, wanted: Description, use: Use | None, things: list[Thing]) -> list[Target]:
        layout, kinds = Layout(self.scene), [str(wanted.part)]
        found: list[Target] = []
        for thing in things:
            parts = [part for part in self.scene.parts(thing) if _is_a(part, kinds)]
            try:
                for position in wanted.part_positions * bool(parts):
                    costs = layout.of_parts(position, thing, parts)
                    parts = _best(parts, costs, lambda part: part.id)
            except NotFound:
                parts = []
            found += [Target(part.position, thing, part) for part in parts]
        if not found:
            self.unexplored += things
            name = " ".join([*wanted.part_positions, str(wanted.part)])
            raise NotFound("absent", f"No {name} is in view.", [thing.id for thing in things])
        if use in ("open", "close", "place") and not wanted.several:
            # "Close the drawer" means the one that is open.
            found = [t for t in found if _is_open(t.part) == (use != "open")] or found
        return _counted(wanted, found, lambda target: target.part.id if target.part else 0)


def _best(choices: list[T], costs: Array, id_of: Callable[[T], int]) -> list[T]:
    """The cheapest, and any that cost nearly as little."""
    if not np.isfinite(costs).any():
        raise NotFound("absent", "No such thing is where the words say.", [*map(id_of, choices)])
    return [each for each, cost in zip(choices, costs, strict=True) if cost < costs.min() + _TIE_M]


def _counted(wanted: Description, choices: list[T], id_of: Callable[[T], int]) -> list[T]:
    ids = [*map(id_of, choices)]
    if wanted.several and len(choices) < (wanted.count or 1):
        raise NotFound("absent", f"Only {len(choices)} of them can be seen.", ids)
    if wanted.several:
        return choices[: wanted.count]
    if len(choices) > 1 and not wanted.any_one:
        raise NotFound("ambiguous", f"It could mean any of {len(choices)}. Say which.", ids)
    return choices[:1]


def _is_a(part: Part, kinds: Sequence[str]) -> bool:
    if isinstance(part, Hollow):
        return "compartment" in kinds and part.kind != "opening"
    return part.kind in kinds


def _is_open(part: Part | None) -> bool:
    return isinstance(part, Front) and part.is_open
