"""Replays a finished run, and stores why it failed and whether it was clean."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from rpent.errors import BadInput, Fault
from rpent.files.jsonfiles import write_json
from rpent.records import DIAGNOSIS, FORMAT_VERSION
from rpent.records.run import Attempt, Run
from rpent.rpc.client import RpcClient
from rpent.spec import EnvSpec
from rpent_apps.evaluation.simulator import replayed, stock_simulator

CAUSES = {
    "not_grasped": "The object was never grasped",
    "wrong_object": "Something else was grasped",
    "knocked_over": "The object was knocked over before it was grasped",
    "dropped": "The object slipped from the hand",
    "still_held": "The object was still in the hand at the end",
    "misplaced": "The object was let go, and did not end where it should",
    "part_not_moved": "The drawer, door or knob was not moved",
    "part_short": "The drawer, door or knob was not moved far enough",
    "undone": "One goal was met, and then undone",
    "goal_not_kept": "Solved, but the goal did not hold once the hand had let go",
    "disturbed": "Solved, but something else was moved or tipped over",
    "unsolved": "The planner finished with the task undone",
    "gave_up": "The planner gave up",
    "out_of_steps": "The control steps ran out",
    "no_plan": "There is no plan for the task",
}
"""What each cause means. The last four are the endings of episodes that have no diagnosis."""


class Diagnoses(contextlib.ExitStack):
    """Starts the robot's verify service when it is first needed, and keeps it until closed."""

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__()
        self._spec = spec
        self._simulator: RpcClient | None = None

    def possible(self, run: Run) -> bool:
        """Only an episode that is over can be diagnosed: its agent must never read the result."""
        simulated = self._spec.diagnoses and run.options(self._spec.options).simulated()
        return bool(simulated and run.last("outcome") and run.attempts)

    def wanted(self, run: Run) -> bool:
        """Whether a sweep needs a diagnosis that this run does not have."""
        if run.diagnosis is not None or not self.possible(run):
            return False
        return not (run.success and run.options(self._spec.options).ends_when_solved())

    def write(self, run: Run, python: str | None = None) -> dict[str, Any]:
        """Diagnose the run's last attempt. `python` is the interpreter that has the simulator."""
        if not self.possible(run):
            raise BadInput(f"{run.folder} cannot be diagnosed: it is no simulated run that ended.")
        options, attempt = run.options(self._spec.options), run.attempts[-1]
        if options.task_fields() != run.task:
            raise BadInput(f"{run.folder} does not hold the task that it ran. See `rpent verify`.")
        try:
            if self._simulator is None:
                self._simulator = self.enter_context(stock_simulator(run.robot, python))
            found = replayed(self._simulator, "verify.diagnose", options, attempt)
        except Fault:
            self._simulator = None
            self.close()
            raise
        if not (self._spec.judged_by_operator or attempt.reset or found["success"] == run.success):
            raise Fault(f"Replaying {run.folder} gave another outcome. See `rpent verify`.")
        events = sorted(found["events"], key=lambda event: event["control_step"])
        found["events"] = [event | _call(attempt, event) for event in events]
        run.diagnosis = {"format_version": FORMAT_VERSION, **found}
        write_json(run.folder / DIAGNOSIS, run.diagnosis)
        return run.diagnosis


def account(diagnosis: Mapping[str, Any]) -> Iterator[str]:
    """A diagnosis as lines of text: the outcome, then what happened in order."""
    if diagnosis["success"]:
        clean = {True: " Clean.", False: " Not clean.", None: ""}[diagnosis["clean"]]
        yield f"The goal was met at control step {diagnosis['solved_at']}.{clean}"
    if diagnosis["why"]:
        yield diagnosis["why"]
    for event in diagnosis["events"]:
        when = f"Step {event['step']}, {event['tool']}" if event["tool"] else "After the last step"
        what = f"{event['thing']} was {event['event'].replace('_', ' ')}"
        what += f" by {event['by']}" if event.get("by") else ""
        what += f", and fell {100 * event['fall_m']:.1f} cm" if event.get("fall_m") else ""
        yield f"{when} (control step {event['control_step']}): {what}."


def _call(attempt: Attempt, event: Mapping[str, Any]) -> dict[str, Any]:
    """The run's step during which the event happened, and its tool."""
    ends = [step["actions"] - attempt.earlier_actions for step in attempt.steps]
    if (index := bisect.bisect_left(ends, event["control_step"])) == len(ends):
        return {"step": None, "tool": None}
    step = attempt.steps[index]
    return {"step": step["step"], "tool": (step["command"] or {}).get("action")}
