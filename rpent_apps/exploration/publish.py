"""Merges a run into a memory, going by the run's records and not by the agent's claims."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bridges.display import Display
from rpent.errors import Refused, RpentError
from rpent.memory.evidence import Measured
from rpent.memory.folder import Memory, SolvedRun
from rpent.memory.merge import merge
from rpent.records.exploration import Exploration, deciding_run, is_exploration
from rpent.records.run import Run
from rpent.records.views import write_views
from rpent.registry import load_robot
from rpent.spec import EnvSpec
from rpent_apps.exploration.shared_services import SharedServices, open_services
from rpent_apps.exploration.trials import offer_plan


def publish(
    memory: Memory, folder: Path, seeds: Sequence[int], bench: SharedServices | None = None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Merge the run and yield the "merge" report, then try its plan and yield any "plan" report."""
    run = deciding_run(folder)
    spec = (bench.robot if bench else load_robot(run.robot)).get_env_spec()
    _check_fit(run, spec)
    runs = Exploration(folder).sessions() if is_exploration(folder) else [run]
    measured = Measured(run.success, run.task.get("seed"), sum(len(r.attempts) for r in runs))
    pair = SolvedRun(run.audit_path, run.recipe_path)
    if run.success and not pair.recipe.is_file():
        write_views(run, spec)
    yield "merge", merge(memory.root, run.tag, pair if run.success else None, measured).report()
    if run.success and not spec.judged_by_operator:
        try:
            with contextlib.nullcontext(bench) if bench else _services_for(run) as ready:
                report = offer_plan(memory, run, seeds, ready)
        except RpentError as error:
            report = {"kept": False, "error": str(error)}
        yield "plan", report


def describe_merge(report: Mapping[str, Any]) -> Iterator[str]:
    words = {"global": "New note", "suite": "New note", "task": "New solved run"}
    words |= {"evidence": "More evidence", "conflicts": "Conflict", "skipped": "Skipped"}
    lines = [f"{word}: {entry}" for key, word in words.items() for entry in report[key]]
    yield from lines or [f"{report['cell']} had nothing new to merge."]


def describe_plan(report: Mapping[str, Any]) -> str:
    if "error" in report:
        return f"No Flash plan was kept. {report['error']}"
    old = report["solved_by_old"]
    score = f"solves {len(report['solved'])} of {len(report['seeds'])} trial seeds"
    rival = "" if old is None else f", and the old one {len(old)}"
    return f"The new Flash plan {score}{rival}. It is {'kept' if report['kept'] else 'dropped'}."


def _check_fit(run: Run, spec: EnvSpec) -> None:
    said = {event["verdict"] for event in run.verdicts if event.get("source") == "command"}
    if run.error or run.last("planner").get("ending") == "fault":
        reason = f"ended with an error ({run.problem})"
    elif said - {"success"}:
        reason = f"was ended by the operator's {said.pop()}"
    elif spec.judged_by_operator and not run.success:
        reason = "has no success from its operator"
    else:
        return
    raise Refused(
        f"{run.folder} {reason}, so it is not merged. To publish drafts that you have checked, "
        "give --cell alone."
    )


@contextlib.contextmanager
def _services_for(run: Run) -> Iterator[SharedServices]:
    """Start services for a run's task. Its other flags are untrusted, and so ignored."""
    robot = load_robot(run.robot)
    model = robot.get_env_spec().options
    options = model.model_validate({k: v for k, v in run.task.items() if k in model.model_fields})
    if not options.simulated():
        raise Refused("Plans are tried only in simulation.")
    options.check()
    with (
        tempfile.TemporaryDirectory() as logs,
        open_services(robot, options, Path(logs), Display()) as services,
    ):
        yield services
