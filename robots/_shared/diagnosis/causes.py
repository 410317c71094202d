"""From a replay's goals and events to the one cause under which a failure is counted."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from robots._shared.diagnosis.events import EventLog


@dataclass(frozen=True)
class Goal:
    """One condition of a task, as it stands at the end of the episode."""

    text: str
    thing: str
    """The object or the part that has to move."""
    met: bool
    off_by: float | None = None
    """How far it is from being met. None where that is no distance, as for a missing contact."""
    unit: str = "m"
    is_part: bool = False
    met_at: int | None = None
    """The last control step after which it was met, if it has been."""

    def shortfall(self) -> str:
        if not self.off_by:
            return f"`{self.text}` is unmet"
        gap = f"{100 * self.off_by:.1f} cm" if self.unit == "m" else f"{self.off_by:.2f} rad"
        return f"`{self.text}` is unmet by {gap}"


def diagnosis(goals: Sequence[Goal], log: EventLog, solved_at: int | None) -> dict[str, Any]:
    """What `verify.diagnose` returns. `solved_at` is the control step that first met every goal."""
    unmet = [goal for goal in goals if not goal.met]
    cause = why = None
    if solved_at is None and unmet:
        cause, why = _cause(unmet[0], log, {goal.thing for goal in goals})
        why = f"{why} {'; '.join(goal.shortfall() for goal in unmet)}."
    return {
        "success": solved_at is not None,
        "solved_at": solved_at,
        "clean": None,
        "cause": cause,
        "why": why,
        "goals": [asdict(goal) for goal in goals],
        "events": log.events,
    }


def _cause(goal: Goal, log: EventLog, wanted: Collection[str]) -> tuple[str, str]:
    name = goal.thing
    own = {event["event"]: event for event in log.events if event["thing"] == name}
    grasps = [event for event in log.events if event["event"] == "grasped"]
    wrong = next((event for event in grasps if event["thing"] not in wanted), None)
    if goal.met_at is not None:
        return "undone", f"A goal was met until control step {goal.met_at}, and then lost."
    if goal.is_part and own:
        return "part_short", f"{name} was grasped or moved, but not to where it should be."
    if "grasped" not in own:
        if "knocked_over" in own:
            return "knocked_over", f"{name} was knocked over {_at(own['knocked_over'])}."
        if wrong is not None:
            return "wrong_object", f"{wrong['thing']} was grasped {_at(wrong)}, and never {name}."
        if goal.is_part:
            return "part_not_moved", f"{name} was not moved."
        return "not_grasped", f"{name} was never grasped."
    if name in log.held:
        return "still_held", f"{name} is still in the hand."
    last = max(
        (own[k] for k in ("released", "dropped") if k in own), key=lambda e: e["control_step"]
    )
    fall = f"and fell {100 * last.get('fall_m', 0.0):.1f} cm"
    if last["event"] == "dropped":
        return "dropped", f"{name} slipped from the hand {_at(last)}, {fall}."
    return "misplaced", f"{name} was let go {_at(last)}, {fall}."


def _at(event: dict[str, Any]) -> str:
    return f"at control step {event['control_step']}"
