"""How Flash runs the `pi0_pick` steps of RPent's plans, with a VLA and without."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rpent.geometry.vectors import vector
from skills.flash.plan import Expectation, Step

VLA_PICK = "pi0_pick"
STAND_IN_NOTE = (
    "No VLA is configured, so each pi0_pick of this plan runs as a geometric pick at its anchor."
)
# RPent's Flash ends every pick at these thresholds, whatever the recipe says.
_THRESHOLDS = {
    "lift_thresh": 0.04,
    "gripper_closed_thresh": 0.07,
    "gripper_open_thresh": 0.003,
    "descent_thresh": 0.0,
}


class ScriptedPick(Step):
    """A geometric pick in the place of a VLA's."""


class CarryOffset:
    """Shifts the waypoints after a `ScriptedPick`, so that the object arrives at them.

    The plan cannot know where the hand takes hold: a bowl, for one, is held by its rim.
    """

    def __init__(self) -> None:
        self._offset = vector([0, 0, 0])

    def shifted(self, step: Step, arguments: dict[str, Any]) -> dict[str, Any]:
        if _lets_go(step) or step.action == "pick":
            self._offset = vector([0, 0, 0])
        if step.anchor is None or "xyz" not in arguments or not self._offset.any():
            return arguments
        return arguments | {"xyz": (arguments["xyz"] - self._offset).round(4).tolist()}

    def note(self, step: Step, result: Mapping[str, Any]) -> None:
        if isinstance(step, ScriptedPick):
            self._offset = (vector(result["object_xyz"]) - result["grasp_xyz"]) * [1, 1, 0]


def with_vla(steps: Sequence[Step]) -> Iterator[Step | None]:
    for step in steps:
        if step.action == VLA_PICK:
            arguments, expect = step.arguments | _THRESHOLDS, Expectation(holding=not step.operates)
            step = step.model_copy(update={"arguments": arguments, "expect": expect})
        yield step


def without_vla(steps: Sequence[Step]) -> Iterator[Step | None]:
    """The steps, with each `pi0_pick` replaced by a `ScriptedPick` at its own or the last anchor.

    A second try at the same grasp gives None. A pick that has no anchor, or that works a drawer or
    a knob, stays and is refused later.
    """
    anchor, holding = None, False
    for step in steps:
        holding = holding and not _lets_go(step)
        anchor = step.anchor or (None if holding else anchor)
        if step.action != VLA_PICK or step.operates:
            yield step
        elif holding:
            yield None
        else:
            holding = True
            yield step if anchor is None else ScriptedPick(action="pick", anchor=anchor)


def _lets_go(step: Step) -> bool:
    return step.opens or step.arguments.get("gripper") in (-1, "open")
