"""Replays a LIBERO episode to say why it failed, and whether it was clean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from robots._shared.diagnosis.causes import diagnosis
from robots._shared.diagnosis.events import EventLog
from robots._shared.refusals import check_numbers
from robots.libero.clean import CleanJudge
from robots.libero.scene import Scene
from robots.libero.tasks import SETTLING_ACTION, files_for
from rpent.geometry.vectors import Array, vector

_FINGERS = ("gripper0_leftfinger", "gripper0_rightfinger")


class Diagnoser:
    """Keeps the last task's scene, because a sweep asks about one seed after another."""

    def __init__(self) -> None:
        self._scene: Scene | None = None
        self._which: list[object] = []

    def __call__(
        self, task: Mapping[str, Any], actions: Sequence[Sequence[float]]
    ) -> dict[str, Any]:
        which = [task.get(key) for key in ("suite", "task", "bddl_text", "settling_steps", "start")]
        if self._scene is None or which != self._which:
            if self._scene is not None:
                self._scene.close()
            self._scene = None
            self._scene, self._which = Scene(files_for(task), drawn=False), which
        self._scene.reset(task["seed"])
        return diagnose(self._scene, actions, judge_clean=task.get("until_finish", False))


def diagnose(
    scene: Scene, actions: Sequence[Sequence[float]], *, judge_clean: bool
) -> dict[str, Any]:
    """Run the actions in a scene that has just been reset."""

    def step(action: Array) -> bool:
        solved = scene.step(action)
        log.watch()
        return solved

    judge = CleanJudge(scene.env, step)
    goals = judge.goals
    log = EventLog(goals.model, goals.data, goals.things, [_FINGERS])
    solved_at: int | None = None
    met_at: list[int | None] = [None] * len(goals.predicates)
    for count, action in enumerate(map(vector, actions), 1):
        check_numbers("A LIBERO action", action, len(SETTLING_ACTION))
        solved = step(action)
        solved_at = solved_at or (count if solved else None)
        met = goals.met() if len(met_at) > 1 else [solved]
        met_at = [count if now else before for now, before in zip(met, met_at, strict=True)]
    found = diagnosis(goals.measured(met_at), log, solved_at)
    if judge_clean:
        found["clean"] = False
    if judge_clean and solved_at is not None:
        verdict = judge.verdict()
        found |= {"clean": verdict.clean, "disturbed": verdict.disturbed}
        if not verdict.clean:
            cause = "goal_not_kept" if verdict.unmet else "disturbed"
            found |= {"cause": cause, "why": " ".join(verdict.reasons)}
    return found
