"""Whether a LIBERO episode was clean. Only verify services and benchmarks import this.

judge = CleanJudge(scene.env, scene.step)    # when the scene has been reset
...                                          # the episode
verdict = judge.verdict()
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robots._shared.arms.robosuite_panda import FULL_LEAD_M
from robots._shared.diagnosis.things import MOVED_M, TIPPED_RAD, touching
from robots.libero.goals import TaskGoals
from rpent.geometry.vectors import Array, capped, length

WAIT_S = 1.0
WITHDRAWAL_M = 0.10
# The fingers take this many control steps to open, and the hand at most that many to withdraw.
_OPENING_STEPS, _WITHDRAWING_STEPS = 12, 30
_OPEN, _KEEP = -1.0, 0.0


@dataclass(frozen=True)
class Verdict:
    """An episode is clean if both lists are empty."""

    unmet: list[str]
    """The goals that do not hold after the hand has let go."""
    disturbed: list[dict[str, Any]]
    """For what no goal names: the `thing`, how far it has `moved_m`, and if it `tipped` over."""

    @property
    def clean(self) -> bool:
        return not (self.unmet or self.disturbed)

    @property
    def reasons(self) -> list[str]:
        return [f"`{goal}` does not hold once the hand has let go." for goal in self.unmet] + [
            f"{each['thing']} "
            + ("tipped over." if each["tipped"] else f"moved {100 * each['moved_m']:.1f} cm.")
            for each in self.disturbed
        ]


class CleanJudge:
    """Notes where everything is now, to compare with at the end."""

    def __init__(self, env: Any, step: Callable[[Array], object]) -> None:
        """`env` is LIBERO's `ControlEnv`, and `step` runs one native action in it."""
        self.goals = TaskGoals(env)
        self._step = step
        self._wait_steps = round(WAIT_S / env.env.control_timestep)
        self._hand = self.goals.data.site("gripper0_grip_site")
        self._robot = self.goals.model.body_rootid[self.goals.model.body("robot0_link0").id]

    def verdict(self) -> Verdict:
        """Let go, withdraw, wait a second, and judge. It steps the env, which ends its episode.

        A hand that touches nothing stays where it is, so that judging cannot knock things over.
        """
        for _ in range(self._wait_steps):
            if self._touches():
                self._withdraw()
                for _ in range(self._wait_steps):
                    self._move(self._hand.xpos, _KEEP)
                break
            self._move(self._hand.xpos, _KEEP)
        goals = self.goals
        unmet = [
            " ".join(p) for p, met in zip(goals.predicates, goals.met(), strict=True) if not met
        ]
        others = [thing for body, thing in goals.things.items() if body not in goals.named]
        disturbed = [
            {"thing": thing.name, "moved_m": round(moved, 4), "tipped": tipped}
            for thing in others
            for moved, tipped in [(thing.moved_m(), thing.tilt_rad() >= TIPPED_RAD)]
            if tipped or moved >= MOVED_M
        ]
        return Verdict(unmet, disturbed)

    def _touches(self) -> bool:
        model, things = self.goals.model, self.goals.things
        contacts = touching(model, self.goals.data)
        return any(model.body_rootid[a] == self._robot and b in things for a, b, _ in contacts)

    def _withdraw(self) -> None:
        """Open the fingers, then back away along the hand's own axis."""
        start = self._hand.xpos.copy()
        for _ in range(_OPENING_STEPS):
            self._move(start, _OPEN)
        away = start - WITHDRAWAL_M * self._hand.xmat.reshape(3, 3)[:, 2]
        for _ in range(_WITHDRAWING_STEPS):
            if length(away - self._hand.xpos) > MOVED_M / 2:
                self._move(away, _OPEN)

    def _move(self, target: Array, grip: float) -> None:
        lead = capped((target - self._hand.xpos) / FULL_LEAD_M, 1.0)
        self._step(np.array([*lead, 0.0, 0.0, 0.0, grip]))
