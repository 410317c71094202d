"""The HTML page of an exploration, which leads to each session's own."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpent.files.jsonfiles import write_whole
from rpent.records import REPORT
from rpent.records.exploration import Exploration
from rpent.records.run import Run
from rpent_apps.exploration.publish import describe_merge, describe_plan
from rpent_apps.viewer.report.page import render


def write_overview_page(exploration: Exploration) -> Path:
    exploration.refresh()
    folder, overview, runs = exploration.folder, exploration.overview, exploration.sessions()
    page = render(
        "exploration.html",
        overview=overview,
        language=next((run.task_language for run in runs), ""),
        learnt=what_was_kept(overview),
        sessions=zip(overview["sessions"], (_endings(run, folder) for run in runs), strict=True),
    )
    write_whole(folder / REPORT, page)
    return folder / REPORT


def what_was_kept(overview: Mapping[str, Any]) -> list[str]:
    if reason := overview.get("not_merged"):
        return [f"Nothing was merged: {reason}."]
    lines = list(describe_merge(overview["merge"])) if "merge" in overview else []
    return [*lines, describe_plan(overview["plan"])] if "plan" in overview else lines


def _endings(run: Run, folder: Path) -> list[Path | None]:
    """The scene camera's image at the end of each attempt."""
    last = (run.images(attempt.steps[-1]["step"]).values() for attempt in run.attempts)
    return [next((path.relative_to(folder) for path in paths), None) for paths in last]
