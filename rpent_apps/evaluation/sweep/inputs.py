"""A sweep's own copies of what its planner reads, so that no later edit can reach an episode."""

from __future__ import annotations

import contextlib
import glob
import shutil
from collections.abc import Sequence
from pathlib import Path

from bridges.flash.library import find_plan
from bridges.planners import NoPlan
from bridges.planners.flags import PlannerFlags
from rpent.errors import Fault
from rpent.memory.note import task_of
from rpent.spec import EnvSpec
from rpent_apps.evaluation.sweep import INPUTS
from rpent_apps.evaluation.sweep.grid import Job
from rpent_apps.evaluation.sweep.settings import files_of, named_paths
from skills.flash.plan import PLAN_SUFFIX


def with_copies(
    folder: Path, flags: PlannerFlags, spec: EnvSpec, jobs: Sequence[Job]
) -> PlannerFlags:
    """The flags that name the copies. These are made once, when the sweep first runs."""
    root, paths = folder / INPUTS, named_paths(flags)
    copies = {flag: Path(flag, path.name) for flag, path in paths.items()}
    looks_up_plans = flags.planner in ("flash", "replay") and not paths.keys() - {"plan_dir"}
    if looks_up_plans:
        copies = {"plan_dir": Path("plans")}
    if copies and not root.exists():
        draft = folder / f".{INPUTS}"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            if looks_up_plans:
                _copy_plans(flags, spec, jobs, draft / "plans")
            else:
                for flag, path in paths.items():
                    _copy(path, draft / copies[flag])
            draft.rename(root)
        except OSError as error:
            raise Fault(f"Cannot copy the sweep's inputs to {root}: {error}") from error
    moved = {flag: root / path for flag, path in copies.items()}
    return flags.model_copy(update=moved | ({"memory_profile": None} if looks_up_plans else {}))


def _copy(path: Path, copy: Path) -> None:
    (copy if path.is_dir() else copy.parent).mkdir(parents=True)
    for file in with_recipes(path):
        if not file.is_relative_to(path / "_internal"):
            target = copy.parent / file.relative_to(path.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)


def _copy_plans(flags: PlannerFlags, spec: EnvSpec, jobs: Sequence[Job], folder: Path) -> None:
    folder.mkdir(parents=True)
    for cell in {task_of(job.options.tag()) for job in jobs}:
        with contextlib.suppress(NoPlan):
            plan = find_plan(flags, spec, cell)
            # A plan that another task shares is copied under this one's name.
            own = plan.name.removesuffix(PLAN_SUFFIX)
            for file in with_recipes(plan):
                shutil.copy(file, folder / (cell + file.name.removeprefix(own)))


def with_recipes(path: Path) -> list[Path]:
    """`files_of` a path and, for a plan, the recipe that it was made from."""
    if not path.name.endswith(PLAN_SUFFIX):
        return files_of(path)
    cell = glob.escape(path.name.removesuffix(PLAN_SUFFIX))
    return [*files_of(path), *path.parent.glob(f"{cell}_s*_recipe.jsonl")]
