"""Makes a Flash plan of a solved run, and keeps it unless the plan it would replace is better."""

from __future__ import annotations

import glob
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bridges.planners.flags import PlannerFlags
from bridges.runner import Interrupted, run_episode
from rpent.episode.env_process import load_task
from rpent.errors import BadInput, Fault
from rpent.files.jsonfiles import read_text
from rpent.memory import MERGED, PLANS
from rpent.memory.change import Transaction, changing
from rpent.memory.folder import Memory
from rpent.memory.note import task_of
from rpent.records.run import Run
from rpent_apps.exploration.shared_services import SharedServices
from skills.flash.generate import generate_from_run
from skills.flash.plan import anchors_path


def offer_plan(
    memory: Memory, run: Run, seeds: Sequence[int], bench: SharedServices
) -> dict[str, Any]:
    """Make and try the run's plan, and report the result. A failure leaves the memory as it is."""
    if "seed" not in bench.options.sweep_axes():
        seeds = [0]
    with tempfile.TemporaryDirectory(prefix="rpent-plan-") as scratch:
        try:
            new = generate_from_run(run, Path(scratch))[0]
            report = {"seeds": list(seeds), "solved": _solved(new, seeds, bench, "new")}
            return report | _contest(memory, run, new, report, bench)
        except (BadInput, Fault) as error:
            return {"kept": False, "error": str(error)}


def _contest(
    memory: Memory, run: Run, new: Path, report: dict[str, list[int]], services: SharedServices
) -> dict[str, Any]:
    """Keep the better of the old plan and the new. If another merge changes the old, try again."""
    old = memory.root / PLANS / new.name
    while True:
        tried = _contents(old)
        try:
            solved = _solved(old, report["seeds"], services, "old") if old.exists() else None
        except BadInput:
            # It is damaged, or needs a model that this run lacks. A copy is kept.
            solved = []
        with changing(memory.root) as change:
            if _contents(old) == tried:
                if kept := len(report["solved"]) >= len(solved or []):
                    _replace(change, old, new, run)
                return {"kept": kept, "solved_by_old": solved}


def _solved(plan: Path, seeds: Sequence[int], services: SharedServices, which: str) -> list[int]:
    flags, field = (
        PlannerFlags(planner="flash", plan=plan),
        services.options.sweep_axes().get("seed"),
    )
    solved = []
    for seed in seeds:
        services.display.busy(f"trying the {which} plan on seed {seed}")
        options = services.options.model_copy(update={field: seed} if field else {})
        load_task(services.env, options)
        with tempfile.TemporaryDirectory(prefix="rpent-trial-") as folder:
            trial = run_episode(
                services.robot,
                options,
                flags,
                Path(folder),
                env=services.env,
                models=services.models,
            )
            solved += [seed] * trial.run.success
        if isinstance(trial.error, Interrupted):
            raise KeyboardInterrupt
        if isinstance(trial.error, Fault):
            raise trial.error
    return solved


def _replace(change: Transaction, old: Path, new: Path, run: Run) -> None:
    """Swap in the new plan. It is written last, so it never lies beside another plan's anchors."""
    recipes = sorted(old.parent.glob(f"{glob.escape(task_of(run.tag))}_s*_recipe.jsonl"))
    for path in filter(Path.exists, [old, anchors_path(old), *recipes]):
        change.move(path, change.memory.root / MERGED / run.tag / "replaced")
    for path in (run.recipe_path, anchors_path(new), new):
        change.write(old.with_name(path.name), read_text(path))


def _contents(plan: Path) -> list[bytes]:
    return [path.read_bytes() for path in (plan, anchors_path(plan)) if path.is_file()]
