"""What a language model is asked about a sentence, and how its reply is read.

The model rewrites each clause with one of six verbs. It may name things only in the sentence's own
words, so it cannot invent one.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from skills.perception.words.vocabulary import (
    ARTICLES,
    POSITIONS,
    PRONOUNS,
    SMALL_WORDS,
    prepositions_in,
    words_of,
)

VERBS = ("take", "open", "close", "turn on", "turn off")
"""The verbs that take only a thing. The sixth, "put", also takes a relation and a place."""
RELATIONS = {
    "on": "on",
    "on top of": "on_top",
    "in": "in",
    "under": "under",
    "left of": "left_of",
    "right of": "right_of",
    "in front of": "in_front_of",
    "behind": "behind",
    "next to": "next_to",
    "to": "to",
}
SAID = {relation: words for words, relation in RELATIONS.items()}
_LINKING = {
    *("go", "goes", "belong", "belongs", "should", "must", "needs", "be", "is", "are", "put"),
    *("placed", "moved", "down", "back", "away", "up", "over", "right", "straight", "upright"),
    *("carefully", "gently", "slowly", "please", ","),
}
_OBJECTS = {*ARTICLES, *PRONOUNS}
_ENDS_CLAUSE = {",", "and", "then", "please", "again", "for", "so", "before", "after", "first"}
CANNOT = "cannot"
MAX_WORDS = 80
_LONGEST_NAME = 16

_TASK = f"""Rewrite each request as steps for a robot arm, one on each line. The steps are:
put ( THING ) RELATION ( PLACE ), where RELATION is one of: {", ".join(RELATIONS)}
{", ".join(f"{verb} ( THING )" for verb in VERBS)}
Copy the request's own words into the brackets, with all that tells which thing is meant. \
If the request needs any other step, write: {CANNOT}"""
_EXAMPLES = {
    "grab the cup beside the lamp and drop it into the bin": (
        "take ( cup beside the lamp )\nput ( it ) in ( bin )"
    ),
    "shut the left door of the cupboard": "close ( left door of the cupboard )",
    "put the pen at the back on the notebook": "put ( pen at the back ) on ( notebook )",
    "could you fire up the grill and set the kettle on it": (
        "turn on ( grill )\nput ( kettle ) on ( it )"
    ),
    "lift the green apple on the napkin and place it on top of the fridge": (
        "take ( green apple on the napkin )\nput ( it ) on top of ( fridge )"
    ),
    "sing me a song": CANNOT,
    "pull out the lower drawer of the desk , then stow the keys inside": (
        "open ( lower drawer of the desk )\nput ( keys ) in ( it )"
    ),
    "i want both the fork and the spoon in the sink": (
        "put ( both the fork and the spoon ) in ( sink )"
    ),
    "slide the red and blue block to the left of the jar": (
        "put ( red and blue block ) left of ( jar )"
    ),
    "switch the heater off": "turn off ( heater )",
    "put the toy in the middle in the front pocket of the bag and close it": (
        "put ( toy in the middle ) in ( front pocket of the bag )\nclose ( it )"
    ),
    "take lemon from cutting board and leave in colander": (
        "take ( lemon from cutting board )\nput ( it ) in ( colander )"
    ),
    "the tin goes on the right saucer and the sponge behind the vase": (
        "put ( tin ) on ( right saucer )\nput ( sponge ) behind ( vase )"
    ),
    "push the jug to the front of the toaster": "put ( jug ) in front of ( toaster )",
    "stack the small dish on the big dish and move them under the bench": (
        "put ( small dish ) on ( big dish )\nput ( them ) under ( bench )"
    ),
    "move the ball from the chair to the bed": "put ( ball from the chair ) to ( bed )",
    "please get the oven open": "open ( oven )",
    "pick up the glass and place it to the right of the teapot": (
        "take ( glass )\nput ( it ) right of ( teapot )"
    ),
}
_NAME = r"\(\s*(.+?)\s*\)"
_STEP = re.compile(
    rf"(?:({'|'.join(VERBS)})\s*{_NAME}|(put)\s*{_NAME}\s*({'|'.join(RELATIONS)})\s*{_NAME})"
)


@dataclass(frozen=True)
class Clause:
    """One step of a sentence. Its names may be pronouns."""

    verb: str
    thing: str
    relation: str | None = None
    place: str | None = None


def messages(sentence: str) -> list[tuple[str, str]]:
    """The chat that asks for a sentence's steps, as roles and texts."""
    turns = [(("user", asked), ("assistant", steps)) for asked, steps in _EXAMPLES.items()]
    shown = [message for turn in turns for message in turn]
    return [("system", _TASK), *shown, ("user", " ".join(words_of(sentence)))]


def pattern(sentence: str) -> str:
    """A regular expression for the replies that keep to this sentence's words.

    The model chooses each verb, and where each name starts and ends. It cannot drop a phrase such
    as "on the left" from a name, nor give a relation that the sentence lacks.
    """
    words = words_of(sentence)
    names = list(_names_in(words))
    whole = [(first, end) for first, end in names if _may_end_clause(words, end)]

    def any_of(spans: Iterable[tuple[int, int]], *more: str) -> str:
        texts = dict.fromkeys([*(" ".join(words[first:end]) for first, end in spans), *more])
        return rf" \( ({'|'.join(texts)}) \)" if texts else ""

    steps = [f"({'|'.join(VERBS)}){any_of(whole, 'it')}"]
    for link in prepositions_in(words):
        before = [span for span in names if _leads_to(words, span[1], link.start)]
        after = [span for span in whole if {*words[link.end : span[0]]} <= ARTICLES]
        after = [span for span in after if span[0] >= link.end]
        unnamed = {*words[link.end : link.end + 1]} <= _ENDS_CLAUSE
        thing, place = any_of(before, "it"), any_of(after, *["it"] * unnamed)
        if link.relation in SAID and place:
            steps.append(f"put{thing} {SAID[link.relation]}{place}")
    step = f"({'|'.join(steps)})"
    return rf"{step}(\n{step}){{0,7}}|{CANNOT}"


def read_clauses(reply: str) -> list[Clause]:
    """The steps in a reply. Other lines, such as a hosted model's remarks, are passed over."""
    found = (_STEP.fullmatch(line.strip(" -*`.0123456789")) for line in reply.lower().splitlines())
    return [
        Clause(step[1], step[2]) if step[1] else Clause("put", step[4], RELATIONS[step[5]], step[6])
        for step in found
        if step
    ]


def _names_in(words: list[str]) -> Iterator[tuple[int, int]]:
    """Where each run of words that could name a thing starts and ends."""
    edges = [n for n, word in enumerate(words) if word not in SMALL_WORDS]
    for first, last in itertools.combinations_with_replacement(edges, 2):
        name = words[first : last + 1]
        alone = first == last or not {*name} & {*PRONOUNS, "then"}
        alone &= "," not in name or "and" in name[name.index(",") :]
        alone &= all(link.relation != "to" for link in prepositions_in(name))
        whole = "between" not in name or "and" in name[name.index("between") :]
        # Neither "cup and put" nor "middle on the tray" is a name.
        verb = any(
            words[n - 1] in ("and", ",") and _is_verb(words, n) for n in range(first + 1, last + 1)
        )
        verb |= _is_verb(words, last) and words[last] not in PRONOUNS
        place = name[0] in POSITIONS and any(link.start == 1 for link in prepositions_in(name))
        if alone and whole and not (verb or place) and len(name) <= _LONGEST_NAME:
            yield first, last + 1


def _is_verb(words: list[str], index: int) -> bool:
    """Whether a word has an object after it, as "put" has in "put it" and "put the cup"."""
    return words[index] not in SMALL_WORDS and bool({*words[index + 1 : index + 2]} & _OBJECTS)


def _may_end_clause(words: list[str], end: int) -> bool:
    """Whether a name may end its clause here: no phrase such as "of the desk" follows it.

    The "on" of "switch it on" does not count as such a phrase.
    """
    link = next((link for link in prepositions_in(words) if link.start == end), None)
    if link is None:
        return words[end : end + 1] not in (["of"], ["'s"], ["not"])
    return {*words[link.end : link.end + 1]} <= _ENDS_CLAUSE


def _leads_to(words: list[str], end: int, link: int) -> bool:
    """Whether only words such as "should go" lie between a name and its preposition."""
    return end <= link and {*words[end:link]} <= _LINKING
