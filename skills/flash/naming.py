"""Pairs what a plan does with what its instruction names: grasps, releases and fixture moves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skills.flash.instruction import Goal
from skills.flash.plan import MOVES_PART, Step

_MOVES_FIXTURE = ("pi0_doubled", "push", "move_arc", *MOVES_PART)


@dataclass(frozen=True)
class PlanEvent:
    """A step of a plan, and the instruction's phrase for what it acts on."""

    index: int
    """The step's index in the plan."""
    phrase: str


def moments(steps: Sequence[Step], goals: Sequence[Goal]) -> Iterator[PlanEvent]:
    """The steps at which the hand is at a named thing. Goals are taken to be met in order."""
    carries = [goal for goal in goals if goal.object is not None]
    fixtures = [goal for goal in goals if goal.object is None]
    holding = False
    for index, step in enumerate(steps):
        if _works_fixture(steps, index) and fixtures:
            yield PlanEvent(index, fixtures.pop(0).subject)
        elif step.action in _MOVES_FIXTURE and carries and not holding and len(goals) == 1:
            yield PlanEvent(index, carries[0].subject)
        elif step.closes and carries and not holding:
            holding = True
            # A recipe may take the goals in another order, and then its prompt tells which.
            prompt = str(step.arguments.get("prompt", "")).lower()
            carries.sort(key=lambda goal: -len(goal.subject) * (goal.subject in prompt))
            yield PlanEvent(index, carries[0].subject)
        elif holding and (step.opens or index == len(steps) - 1):
            holding = False
            yield PlanEvent(index, str(carries.pop(0).object))


def _works_fixture(steps: Sequence[Step], index: int) -> bool:
    """A push or a turn, or the grasp that leads straight to one."""
    if steps[index].operates or steps[index].action in MOVES_PART:
        return True
    following = steps[index + 1].action if index + 1 < len(steps) else None
    if steps[index].closes and following in ("push", "move_arc"):
        return True
    begun = index > 0 and steps[index - 1].closes and steps[index].action != "pi0_doubled"
    return steps[index].action in _MOVES_FIXTURE and not begun


def unique(phrase: str, taken: Sequence[str]) -> str:
    """`phrase`, with a number if it is taken."""
    names = (phrase if count == 1 else f"{phrase} {count}" for count in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
