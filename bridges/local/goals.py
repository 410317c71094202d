"""Turns a sentence's clauses into goals: pronouns are resolved, and lists split."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bridges.local.clauses import SAID, Clause
from skills.perception.words.description import conjuncts, describe
from skills.perception.words.vocabulary import PRONOUNS, SURFACES, words_of

_SIDES = {
    "left": "left_of",
    "right": "right_of",
    "front": "in_front_of",
    "back": "behind",
    "top": "on_top",
}
_SIDE = rf"(?:the )?({'|'.join(_SIDES)})(?: side)?"


class NotUnderstood(Exception):
    """The sentence asks for nothing that the tools do, or a pronoun in it refers to nothing."""


@dataclass(frozen=True)
class Goal:
    """One thing to bring about. `verb` is put, take, open, close, turn on or turn off."""

    verb: str
    thing: str
    relation: str | None = None
    place: str | None = None

    def __str__(self) -> str:
        where = f" {SAID[self.relation]} {self.place!r}" if self.relation else ""
        return f"{self.verb} {self.thing!r}{where}"


def goals_of(clauses: Sequence[Clause], sentence: str) -> list[Goal]:
    goals: list[Goal] = []
    for clause in clauses:
        if clause.verb == "put":
            _add_put(goals, clause, sentence)
        elif clause.thing in PRONOUNS:
            earlier = _last_load(goals) if clause.verb == "take" else _last_place(goals)
            goals.append(Goal(clause.verb, earlier or _named_elsewhere(clauses)))
        else:
            names = conjuncts(clause.thing)
            goals += [Goal(clause.verb, _as_said(name, sentence)) for name in names]
    if not goals:
        raise NotUnderstood("It asks for nothing that can be taken, put, opened, shut or turned.")
    return goals


def _add_put(goals: list[Goal], clause: Clause, sentence: str) -> None:
    if goals and clause.thing in PRONOUNS and goals[-1].place == clause.place:
        # The model has said the same thing twice.
        return
    if clause.thing not in PRONOUNS:
        things = [_as_said(name, sentence) for name in conjuncts(clause.thing)]
    else:
        things = _referents(goals, plural=clause.thing == "them")
    # What is put somewhere need not be taken first.
    while goals and goals[-1].verb == "take" and _same(goals[-1].thing, things):
        taken = goals.pop().thing
        things = [taken if _same(taken, [each]) and each in taken else each for each in things]
    relation, place = _destination(str(clause.relation), str(clause.place), goals)
    place = place or _last_place(goals)
    if place is None:
        raise NotUnderstood(f"It does not say where {things[0]!r} should go.")
    goals += [Goal("put", thing, relation, _as_said(place, sentence)) for thing in things]


def _referents(goals: list[Goal], *, plural: bool) -> list[str]:
    """What a pronoun that is put somewhere stands for."""
    taken = [goal.thing for goal in goals if goal.verb == "take"]
    if taken:
        return taken if plural else taken[-1:]
    last = next((goal for goal in reversed(goals) if goal.verb == "put"), None)
    if last is None:
        raise NotUnderstood("It does not say what is to be moved.")
    if plural and last.relation in ("on", "on_top", "in"):
        # A stack goes where its base goes.
        return [str(last.place)]
    if last is goals[-1] and not plural:
        # In "pick the bowl on the box and put it away", the box tells which bowl.
        goals.pop()
        return [f"{last.thing} {SAID[str(last.relation)]} {last.place}"]
    return [last.thing]


def _destination(relation: str, place: str, goals: list[Goal]) -> tuple[str, str | None]:
    """Reads "the stove's front" and a bare "to the right". None stands for the last place."""
    if relation in ("on", "to", "in"):
        side = re.fullmatch(rf"{_SIDE} of (.+)", place)
        if side and describe(side[2]).name not in SURFACES:
            return _SIDES[side[1]], side[2]
        if side := re.fullmatch(rf"(.+) 's {_SIDE}", place):
            return _SIDES[side[2]], side[1]
        if (side := re.fullmatch(_SIDE, place)) and _last_place(goals):
            return _SIDES[side[1]], None
    return relation, None if place in PRONOUNS else place


def _last_place(goals: list[Goal]) -> str | None:
    named = (goal.place or goal.thing for goal in reversed(goals) if goal.verb != "take")
    return next(named, None)


def _last_load(goals: list[Goal]) -> str | None:
    return next((goal.thing for goal in reversed(goals) if goal.verb in ("take", "put")), None)


def _named_elsewhere(clauses: Sequence[Clause]) -> str:
    names = (clause.place or clause.thing for clause in clauses)
    if (name := next((each for each in names if each not in PRONOUNS), None)) is None:
        raise NotUnderstood("It does not say what is meant.")
    return name


def _same(taken: str, things: list[str]) -> bool:
    return any(describe(taken).name.endswith(describe(thing).name) for thing in things)


def _as_said(name: str, sentence: str) -> str:
    """The name with the "a" or "both" that precedes it in the sentence, which tells how many."""
    said = " ".join(words_of(sentence))
    found = re.search(
        rf"\b(an?|any|some|both|all)(?: of)?(?: the)? {re.escape(name)}(?! ,| and)\b", said
    )
    return (
        f"{found[1]} {name}"
        if found and (found[1] not in ("both", "all") or "s " in f"{name} ")
        else name
    )
