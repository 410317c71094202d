"""Binds goals to the ids of things, and puts them in an order that can be carried out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bridges.local.goals import Goal

Found = dict[str, Any]
"""One of the `things` that the find tool gives."""


@dataclass(eq=False)
class Step:
    """A goal for one thing. `thing` is None until what hides it has been opened."""

    goal: Goal
    thing: Found | None
    place: Found | None = None


def ordered(steps: Sequence[Step]) -> list[Step]:
    """The sentence's order, changed only where a step would undo or block another.

    A drawer or door is opened before anything goes in, even if the sentence does not say so, and
    shut afterwards. A thing is moved before another is put on it.
    """
    waiting = [*_unsaid_openings(steps), *steps]
    done: list[Step] = []
    while waiting:
        free = (s for s in waiting if not any(_precedes(other, s) for other in waiting))
        done.append(next(free, waiting[0]))
        waiting.remove(done[-1])
    return done


def _unsaid_openings(steps: Sequence[Step]) -> list[Step]:
    opened = {_id(step.thing) for step in steps if step.goal.verb == "open"}
    shut = {
        _id(step.place): Step(Goal("open", str(step.goal.place)), step.place)
        for step in steps
        if step.place and step.goal.relation in ("in", "to") and step.place.get("open") is False
    }
    return [step for id, step in shut.items() if id not in opened]


def _precedes(first: Step, then: Step) -> bool:
    if first is then:
        return False
    if first.goal.verb == "open":
        return _fills(then, first) or (then.goal.verb == "close" and _same(first.thing, then.thing))
    if then.goal.verb == "close":
        return _fills(first, then)
    stacked = then.goal.relation in ("on", "on_top", "in")
    return first.goal.verb == "put" and stacked and _id(first.thing) == _id(then.place) is not None


def _fills(put: Step, front: Step) -> bool:
    return put.goal.relation in ("in", "to") and _same(put.place, front.thing)


def _same(first: Found | None, second: Found | None) -> bool:
    """Whether they are one, or one is a part of the other."""
    if first is None or second is None:
        return False
    return first["id"] in (second["id"], second.get("of")) or second["id"] == first.get("of")


def _id(found: Found | None) -> int | None:
    return found["id"] if found else None
