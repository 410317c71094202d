"""Reads a phrase such as "the left bowl on the stove" into a name, places, relations and a part."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

from skills.perception.words.vocabulary import (
    ARTICLES,
    COLOURS,
    PARTS,
    POSITIONS,
    SURFACES,
    prepositions_in,
    words_of,
)

_SEVERAL = {"both", "all", "every", "each", "two", "three"}
_ANY = {"a", "an", "any", "some", "either"}
_FILLERS = {"that", "which", "is", "are", "'s", "sitting", "lying", "standing", "resting", "placed"}
_OF_A_PLACE = {"side", "hand", "of", "very", "most", *ARTICLES, *SURFACES}
_COUNTS = {"both": 2, "two": 2, "three": 3}


@dataclass(frozen=True)
class Relation:
    """How a thing stands to one landmark, or for "between" to two."""

    kind: str
    landmarks: tuple[Description, ...]
    negated: bool = False


@dataclass(frozen=True)
class Description:
    """What a phrase says of the thing that it means."""

    name: str
    """The words that tell how it looks. Empty if only a part is named."""
    positions: tuple[str, ...] = ()
    """Which of several it is, such as "left" or "largest"."""
    relations: tuple[Relation, ...] = ()
    part: str | None = None
    """The kind of the part that is meant: drawer, door, knob or compartment."""
    part_positions: tuple[str, ...] = ()
    several: bool = False
    """Whether all that fit are meant."""
    count: int | None = None
    any_one: bool = False
    """Whether any that fits will do."""

    @property
    def singular(self) -> str:
        """The name of one of them, since each picture shows one thing."""
        if not self.several or self.name.endswith("ss"):
            return self.name
        return self.name.removesuffix("es" if self.name.endswith(("xes", "hes", "sses")) else "s")


def describe(phrase: str) -> Description:
    return _read([word for word in words_of(phrase) if word != ","])


def conjuncts(phrase: str) -> list[str]:
    """The things in a list like "the fork and the spoon". "The red and blue mug" is one."""
    found: list[list[str]] = [[]]
    for word in words_of(phrase):
        current = found[-1]
        within = current and (
            current[-1] in COLOURS or current.count("between") > current.count("and")
        )
        if word in ("and", ",") and not within:
            found += [[]] * bool(current)
        else:
            current.append(word)
    if len(found) > 1 and found[0][0] == "both":
        del found[0][0]
    return [" ".join(words) for words in found if words]


def _read(words: list[str]) -> Description:
    lead = list(itertools.takewhile(lambda w: w in {*ARTICLES, *_SEVERAL, *_ANY, "of"}, words))
    words = words[len(lead) :]
    links = [link for link in prepositions_in(words) if link.start]
    head, tail = (words[: links[0].start], words[links[0].start :]) if links else (words, [])
    negated = head[-1:] == ["not"]
    head = head[: len(head) - negated]
    while len(head) > 1 and head[-1] in _FILLERS:
        head.pop()
    found = _qualified(_noun(head), tail, negated)
    return replace(
        found,
        several=found.several or bool(_SEVERAL & {*lead}),
        count=next((_COUNTS[word] for word in lead if word in _COUNTS), found.count),
        any_one=found.any_one or bool(_ANY & {*lead}),
    )


def _noun(words: list[str]) -> Description:
    """Reads words that hold no preposition but "of"."""
    owner: list[str] = []
    if "'s" in words:
        cut = words.index("'s")
        owner, words = words[:cut], words[cut + 1 :]
    elif "of" in words[1:] and words[(cut := words.index("of")) - 1] in {
        *PARTS,
        *POSITIONS,
        "handle",
    }:
        words, owner = words[:cut], words[cut + 1 :]
    if words[-1:] == ["handle"] and (owner or words[:-1]):
        return _read(owner or words[:-1])
    if not words or words[-1] not in PARTS or words[-2:-1] == ["of"]:
        placed = list(itertools.takewhile(lambda word: word in POSITIONS, words))
        positions = tuple(POSITIONS[word] for word in placed)
        if owner and placed == words:
            # "The top of the box" is the box, and "the middle of the table" a place on the table.
            whole = _read(owner)
            return replace(whole, positions=positions) if whole.name in SURFACES else whole
        return Description(" ".join([*owner, *words[len(placed) :]]), positions)
    positions = tuple(POSITIONS[word] for word in words if word in POSITIONS)
    whole = _read(owner or [word for word in words[:-1] if word not in POSITIONS])
    return replace(whole, part=PARTS[words[-1]], part_positions=positions or whole.part_positions)


def _qualified(found: Description, tail: list[str], negated: bool) -> Description:
    """Adds what the words after the noun say. They start with a preposition."""
    if not tail:
        return found
    link, *later = prepositions_in(tail)
    end = later[0].start if later else len(tail)
    positions = tuple(POSITIONS[word] for word in tail[:end] if word in POSITIONS)
    if {*tail[link.end : end]} <= {*POSITIONS, *_OF_A_PLACE} and positions and not negated:
        if found.part:
            found = replace(found, part_positions=found.part_positions + positions)
        else:
            found = replace(found, positions=found.positions + positions)
        return _qualified(found, tail[end:], negated)
    rest = tail[link.end :]
    if link.relation == "between" and "and" in rest:
        cut = rest.index("and")
        landmarks: tuple[Description, ...] = (_read(rest[:cut]), _read(rest[cut + 1 :]))
    elif link.relation == "between":
        landmarks = (replace(_read(rest), several=True, count=2),)
    elif not rest:
        return found
    elif found.part and not found.name and link.relation in ("in", "on", "from"):
        return replace(_read(rest), part=found.part, part_positions=found.part_positions)
    else:
        landmarks = (_read(rest),)
    return replace(found, relations=(*found.relations, Relation(link.relation, landmarks, negated)))
