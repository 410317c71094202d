"""Each task's instruction, found without importing LIBERO."""

import functools
import re
import runpy

from robots.libero.suites import installed_suites, libero_folder

_LANGUAGE = re.compile(r"\(:language\s+([^)]*)\)", re.IGNORECASE)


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
                suites.setdefault(suite, {})[task] = " ".join(found[1].lower().split())
    return suites
