"""Which suites are installed, found without importing LIBERO."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Mapping
from pathlib import Path

from rpent.errors import BadInput, missing_extra, unknown


def libero_folder() -> Path:
    package = importlib.util.find_spec("libero")
    if package is None or not package.submodule_search_locations:
        raise missing_extra("libero", "The libero robot")
    return Path(next(iter(package.submodule_search_locations))) / "libero"


@functools.cache
def installed_suites() -> dict[str, int]:
    """The count of tasks with stored states in each suite. Empty if LIBERO keeps them elsewhere."""
    root = libero_folder()
    suites = {}
    for folder in sorted((root / "init_files").glob("*/")):
        tasks = {path.stem for path in (root / "bddl_files" / folder.name).glob("*.bddl")}
        states = {path.name.partition(".pruned_init")[0] for path in folder.iterdir()}
        if tasks & states:
            suites[folder.name] = len(tasks & states)
    return suites


def check_task(suite: str, task: int, suites: Mapping[str, int]) -> None:
    if suite not in suites:
        nearest = f"libero_{suite}"
        if nearest in suites:
            raise BadInput(f"Unknown suite {suite!r}. Did you mean {nearest!r}?")
        raise unknown("suite", suite, suites, listed_by="rpent doctor")
    if not 0 <= task < suites[suite]:
        raise BadInput(f"{suite} has no task {task}. Give 0 to {suites[suite] - 1}.")
