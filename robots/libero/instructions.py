"""Each task's instruction, found without importing LIBERO."""

import functools
import re
import runpy
from pathlib import Path

from robots.libero.suites import installed_suites, libero_folder

_LANGUAGE = re.compile(r"\(:language\s+([^)]*)\)", re.IGNORECASE)

CORRECTED = {
    ("libero_90", 17): "stack the middle black bowl on the back black bowl",
    ("libero_90", 84): "pick up the red mug and place it to the right of the caddy",
    ("libero_90", 85): "pick up the white mug and place it to the right of the caddy",
}
"""The right instruction for each task whose file states one that contradicts its goal."""

_MISLEADING = {
    "libero_10_object": (5, 6, 9),
    "libero_object_matched_two_episodes": (0,),
    "libero_object_not_matched_two_episodes": (0,),
    "libero_object_triggered_episode": (0,),
    "libero_object_with_trigger_new": range(10),
    "libero_study_table": range(5),
}


def listed_wording(suite: str, bddl: str) -> str | None:
    """A task's sentence in LIBERO's list, which is its file's name and what policies train on.

    None for the suites that keep the names and change the goal or the wording.
    """
    if suite.endswith(("_task", "_lan")):
        return None
    return re.sub(r"^[A-Z_]+SCENE\d+_", "", Path(bddl).stem).replace("_", " ")


def instruction_warning(suite: str, task: int) -> str | None:
    """For a task whose sentence and name both misstate its goal. It must not reveal the goal."""
    if task not in _MISLEADING.get(suite, ()):
        return None
    return (
        f"LIBERO's instruction for {suite} task {task} does not describe its goal, so an agent "
        "that follows it may fail. --instruction replaces it."
    )


@functools.cache
def instructions() -> dict[str, dict[int, str]]:
    """Instructions by suite and task, read from the BDDL files, since their names can mislead."""
    root = libero_folder()
    listed = runpy.run_path(str(root / "benchmark" / "libero_suite_task_map.py"))["libero_task_map"]
    suites: dict[str, dict[int, str]] = {}
    for suite in installed_suites():
        # A shifted suite has its parent's tasks.
        names = listed.get(suite) or listed.get("_".join(suite.split("_")[:2]), [])
        for task, name in enumerate(names):
            path = root / "bddl_files" / suite / f"{name}.bddl"
            if path.exists() and (found := _LANGUAGE.search(path.read_text(encoding="utf-8"))):
                written = " ".join(found[1].lower().split())
                suites.setdefault(suite, {})[task] = CORRECTED.get((suite, task), written)
    return suites
