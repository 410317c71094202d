"""The small words of English by which people say which thing they mean."""

from __future__ import annotations

import re
from dataclasses import dataclass

PRONOUNS = frozenset({"it", "them", "there"})
ARTICLES = frozenset({"the", "a", "an", "my", "your", "our", "this", "that", "these", "those"})
SMALL_WORDS = ARTICLES | {
    *("and", "then", "or", "of", "to", "from", "on", "onto", "in", "into", "inside", "at", "by"),
    *("with", "off", "up", "out", "down", "under", "underneath", "beneath", "over", "behind"),
    *("beside", "between", "next", "near", "not", "is", "are", "please", ",", "'s"),
}
"""No name starts or ends with one."""
SURFACES = frozenset({"table", "tabletop", "desk", "counter", "countertop", "floor", "workspace"})
"""Names of what everything stands on."""


def _by_synonym(**synonyms: str) -> dict[str, str]:
    return {word: meant for meant, words in synonyms.items() for word in [meant, *words.split()]}


HUES = _by_synonym(red="pink", yellow="orange brown gold", green="", blue="", purple="violet")
"""Colours by their hue. Shade turns yellow to brown, so those count as one."""
COLOURS = frozenset({*HUES, "black", "white", "grey", "gray", "silver"})
PROPORTIONS = {
    **dict.fromkeys(("plate", "saucer"), (0.0, 0.22)),
    **dict.fromkeys(("bowl",), (0.2, 0.9)),
    **dict.fromkeys(("cup", "mug"), (0.5, 2.5)),
}
"""Words for dishes that differ mainly in shape, with their least and most height for a width."""
POSITIONS = _by_synonym(
    left="leftmost left-hand",
    right="rightmost right-hand",
    front="frontmost nearest nearer closest closer",
    back="backmost rear farthest farther furthest further",
    middle="center centre central",
    top="topmost upper uppermost highest",
    bottom="bottommost lower lowest",
    largest="larger large big bigger biggest",
    smallest="smaller small little",
    tallest="taller tall",
    shortest="shorter short",
    open="opened",
    shut="closed",
)
"""The words that choose one of several, each with the name of its rule."""
PARTS = _by_synonym(drawer="drawers layer", door="", knob="dial", compartment="section slot pocket")

_TOWARDS = "(?:(?:to|on|at|in|towards?) )?(?:the )?"
_HAND = "(?:[ -]hand)?(?: side)?"
# A side with no "of" after it, as in "the mug on the left", is a place in the scene.
_PREPOSITIONS = {
    "left_of": f"{_TOWARDS}left{_HAND} of",
    "right_of": f"{_TOWARDS}right{_HAND} of",
    "in_front_of": f"{_TOWARDS}front of",
    "behind": "behind|(?:to|at) the (?:back|rear) of",
    "on_top": "(?:on|onto|to|at|from|off) (?:the )?top of|atop",
    "next_to": "(?:next|close|closest|nearest|adjacent) to|nearest|beside|near|by|alongside",
    "far_from": "(?:farthest|furthest|far|away)(?: away)? from",
    "between": "(?:in )?between",
    "under": "under|underneath|beneath|below",
    "in": "inside(?: of)?|into|in|within|out of",
    "to": "(?:over |across |back )?to",
    "on": "onto|upon|on|over",
    "from": "from|off(?: of)?",
    "at": "at",
}
_PREPOSITION = re.compile(
    rf"(?<!\S)(?:{'|'.join(f'(?P<_{name}>{form})' for name, form in _PREPOSITIONS.items())})(?!\S)"
)


@dataclass(frozen=True)
class Preposition:
    """The words from `start` up to `end`, and the relation that they state."""

    relation: str
    start: int
    end: int


def words_of(text: str) -> list[str]:
    """Lower-case words. A possessive's 's and each pause, as a comma, are words of their own."""
    text = re.sub(r"[.;:!?]", ",", text.lower().replace("\u2019", "'")).strip(", \n")
    return re.findall(r"'s\b|,|\w+(?:-\w+|'(?!s\b)\w+)*", text)


def prepositions_in(words: list[str]) -> list[Preposition]:
    text = " ".join(words)
    return [
        Preposition(
            str(found.lastgroup)[1:],
            text[: found.start()].count(" "),
            text[: found.end()].count(" ") + 1,
        )
        for found in _PREPOSITION.finditer(text)
    ]
