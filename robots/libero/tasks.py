"""A task's files, through LIBERO's public API. Only the env side imports this."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from robots.libero.bddl import check_problem
from robots.libero.instructions import CORRECTED, instruction_warning, listed_wording
from robots.libero.names import SETTLING_STEPS as SETTLING_STEPS
from robots.libero.suites import check_task, installed_suites
from rpent.errors import BadInput, missing_extra, unknown

SETTLING_ACTION = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0)


@dataclass(frozen=True)
class TaskFiles:
    """A LIBERO task's BDDL file and its stored initial states."""

    bddl: str
    initial_states: Any
    """None for a user's own task, whose state is sampled from the seed."""
    instruction: str | None = None
    """In place of the file's, where that is wrong."""
    warning: str | None = None
    settling_steps: int = SETTLING_STEPS
    start: str = "stock"

    def initial_state(self, seed: int) -> Any:
        return self.initial_states[seed % len(self.initial_states)]


def own_task_files(name: str, text: str, settling_steps: int = SETTLING_STEPS) -> TaskFiles:
    """LIBERO reads only files, so the text goes into one that lasts as long as the result."""
    from libero.libero.envs.objects import get_object_dict

    check_problem(text, name, get_object_dict())
    handle, path = tempfile.mkstemp(".bddl")
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(text)
    files = TaskFiles(path, None, settling_steps=settling_steps)
    weakref.finalize(files, Path(path).unlink, missing_ok=True)
    return files


def files_for(task: Mapping[str, Any]) -> TaskFiles:
    """The files of the task that these arguments of `env.load` name."""
    settling = task.get("settling_steps", SETTLING_STEPS)
    if task.get("bddl_text") is not None:
        return own_task_files(str(task["task"]), task["bddl_text"], settling)
    files = task_files(task["suite"], task["task"])
    files = replace(files, settling_steps=settling, start=task.get("start", "stock"))
    if task.get("wording") == "benchmark" and (listed := listed_wording(task["suite"], files.bddl)):
        return replace(files, instruction=listed)
    return files


def task_files(suite: str, task: int) -> TaskFiles:
    files = _find(suite, task)
    if not len(files.initial_states):
        raise BadInput(f"LIBERO stores no initial state for {suite} task {task}. Give another.")
    warning = instruction_warning(suite, task)
    return replace(files, instruction=CORRECTED.get((suite, task)), warning=warning)


def _find(suite: str, task: int) -> TaskFiles:
    try:
        from libero.libero import benchmark
    except ImportError as error:
        raise missing_extra("libero", "The libero robot") from error
    suites = benchmark.get_benchmark_dict()
    if suite not in suites and suite in installed_suites():
        return _unlisted(suite, task)
    if suite not in suites:
        raise unknown("suite", suite, sorted(suites))
    try:
        tasks = suites[suite]()
        check_task(suite, task, {suite: tasks.n_tasks})
        files = TaskFiles(tasks.get_task_bddl_file_path(task), tasks.get_task_init_states(task))
        Path(files.bddl).stat()
    except (FileNotFoundError, KeyError) as error:
        raise BadInput(f"LIBERO lacks the files of {suite} task {task}.") from error
    return files


def _unlisted(suite: str, task: int) -> TaskFiles:
    """PRO's shifted suites, like libero_object_temp_x0.1, have files that LIBERO does not list."""
    check_task(suite, task, installed_suites())
    parent = Path(_find("_".join(suite.split("_")[:2]), task).bddl)
    root = parent.parents[2]
    with np.load(root / "init_files" / suite / f"{parent.stem}.pruned_init.npz") as stored:
        return TaskFiles(str(root / "bddl_files" / suite / parent.name), stored[stored.files[0]])
