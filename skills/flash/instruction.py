"""Reads an instruction's goals in the order given, to name a plan's anchors."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from typing import Any

_VERB = r"(?:pick|put|place|open|close|turn|push|move|stack)\b"
_RELATIONS = {
    "to the front of": "in_front_of",
    "in front of": "in_front_of",
    "to the right of": "right_of",
    "to the left of": "left_of",
    "on the top of": "on",
    "on top of": "on",
    "inside": "in",
    "into": "in",
    "in": "in",
    "onto": "on",
    "on": "on",
}
_RELATION = "|".join(_RELATIONS)
_CARRY = re.compile(rf"(?:put|place|push|move|stack) (.+?) ({_RELATION})(?: (.+))?")
_FIXTURE = re.compile(r"(open|close|turn on|turn off) (.+)")
_PICK = re.compile(r"pick (?:up )?(.+)")


@dataclass(frozen=True)
class Goal:
    """One goal of an instruction, such as to put `subject` on `object`."""

    predicate: str
    subject: str
    object: str | None = None
    """Where the subject goes. A fixture's goal, like "open", has none."""


def goals_of(instruction: str) -> list[Goal]:
    """The goals of an instruction. Clauses that are not understood are left out."""
    goals: list[Goal] = []
    held, place = None, None
    text = " ".join(instruction.lower().strip(" .!").split())
    for clause in re.split(rf",? (?:and then|and|then) (?={_VERB})", text):
        if match := _PICK.fullmatch(clause):
            held = _noun(match[1])
        elif match := _FIXTURE.fullmatch(clause):
            place = (place if match[2] == "it" else None) or _noun(match[2])
            goals.append(Goal(match[1].replace(" ", "_"), place))
        elif match := _CARRY.fullmatch(clause):
            place = (place if match[3] in (None, "it") else None) or _noun(match[3] or "place")
            things = [held] if match[1] == "it" and held else _things(match[1])
            goals += [Goal(_RELATIONS[match[2]], thing, place) for thing in things]
    return goals


def goal_graph(instruction: str) -> dict[str, Any]:
    goals = goals_of(instruction)
    names = [name for goal in goals for name in (goal.subject, goal.object) if name]
    return {
        "language": instruction,
        "entities": list(dict.fromkeys(names)),
        "goals": [asdict(goal) for goal in goals],
    }


def _things(text: str) -> list[str]:
    if not text.startswith("both "):
        return [_noun(text)]
    names = [_noun(part) for part in text.removeprefix("both ").split(" and ", 1)]
    return names if len(names) == 2 else [names[0].removesuffix("s")] * 2


def _noun(text: str) -> str:
    return re.sub(r"^(?:the|a|an) ", "", text)
