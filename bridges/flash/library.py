"""Where plans come from: the package, a memory folder, or RPent's data set."""

from __future__ import annotations

import contextlib
import glob
import os
from pathlib import Path
from typing import TYPE_CHECKING

from bridges.planners import NoPlan
from rpent.errors import BadInput, Fault, describe, missing_extra
from rpent.memory import PLANS
from rpent.spec import EnvSpec
from skills.flash.plan import ANCHORS_SUFFIX, PLAN_SUFFIX

if TYPE_CHECKING:
    from bridges.planners.flags import PlannerFlags

REPO_VARIABLE = "RPENT_MEMORY_HF_REPO"
DEFAULT_REPO = "RLinf/RPent-memory"


def find_plan(flags: PlannerFlags, spec: EnvSpec, cell: str) -> Path:
    """The plan file for a task, as the flags ask."""
    profile = flags.memory_profile or ("bundled" if flags.memory_dir is None else "local")
    if (profile == "local") != (flags.memory_dir is not None):
        raise BadInput("--memory-dir goes with --memory-profile local, and with no other.")
    if flags.plan_dir is not None and profile != "bundled":
        raise BadInput("--plan-dir is where the plans are. Leave out the --memory flags.")
    if flags.plan is not None:
        return flags.plan
    if profile == "hf":
        return _downloaded(spec.name, cell)
    if flags.plan_dir is not None and not flags.plan_dir.expanduser().is_dir():
        raise BadInput(f"--plan-dir {flags.plan_dir} is not a folder.")
    folder = flags.memory_dir / PLANS if flags.memory_dir else flags.plan_dir or spec.plan_dir
    folder = folder and folder.expanduser()
    if flags.memory_dir is not None and not (folder and folder.is_dir()):
        raise BadInput(f"{flags.memory_dir} has no flash folder. `rpent flash generate` fills one.")
    if folder == spec.plan_dir and folder and not (folder / f"{cell}{PLAN_SUFFIX}").is_file():
        shared = (
            each for each in spec.shared_plans(cell) if (folder / f"{each}{PLAN_SUFFIX}").is_file()
        )
        cell = next(shared, cell)
    if folder is None or not (folder / f"{cell}{PLAN_SUFFIX}").is_file():
        raise NoPlan(
            f"There is no plan {cell}{PLAN_SUFFIX} in {folder or 'the package'}. Solve the task "
            "once and run `rpent flash generate`, or give --plan."
        )
    return folder / f"{cell}{PLAN_SUFFIX}"


def source_recipe(flags: PlannerFlags, spec: EnvSpec, cell: str) -> Path:
    """The recipe of the run that a task's plan was made from, which is kept beside the plan."""
    with contextlib.suppress(NoPlan):
        plan = find_plan(flags, spec, cell)
        pattern = f"{glob.escape(plan.name.removesuffix(PLAN_SUFFIX))}_s*_recipe.jsonl"
        if recipes := sorted(plan.parent.glob(pattern)):
            return recipes[0]
    raise NoPlan(f"No recipe is kept for {cell}, so --planner replay needs --recipe FILE.")


def _downloaded(robot: str, cell: str) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise missing_extra("hf", "--memory-profile hf") from error
    repo = os.environ.get(REPO_VARIABLE) or DEFAULT_REPO
    wanted = [f"{robot}/*flash/{cell}{suffix}" for suffix in (PLAN_SUFFIX, ANCHORS_SUFFIX)]
    try:
        root = Path(snapshot_download(repo, repo_type="dataset", allow_patterns=wanted))
    except Exception as error:
        raise Fault(f"Cannot download plans from {repo}: {describe(error)}") from error
    # Newer releases of the data set keep one folder for each model that wrote plans.
    plans = sorted(
        root.glob(f"{robot}/**/flash/{cell}{PLAN_SUFFIX}"), key=lambda p: (len(p.parts), p)
    )
    if not plans:
        raise NoPlan(f"The data set {repo} has no plan for {cell}.")
    return plans[0]
