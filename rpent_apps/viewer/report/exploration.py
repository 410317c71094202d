"""The HTML page of an exploration, which leads to each session's own."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpent.records import REPORT
from rpent.records.exploration import Exploration
from rpent_apps.exploration.publish import describe_merge, describe_plan
from rpent_apps.viewer.content.exploration import details, summary
from rpent_apps.viewer.report.page import address, page_of, write_view


def write_overview_page(exploration: Exploration) -> Path:
    exploration.refresh()
    folder, runs = exploration.folder, {run.folder: run for run in exploration.sessions()}

    def picture(session: Path, step: int) -> str | None:
        return next((address(path, folder) for path in runs[session].images(step).values()), None)

    about = summary(exploration, next((run.task_language for run in runs.values()), None))
    sessions = details(exploration, lambda session: page_of(session, folder), picture)
    return write_view(folder / REPORT, "exploration", about | sessions)


def what_was_kept(overview: Mapping[str, Any]) -> list[str]:
    if reason := overview.get("not_merged"):
        return [f"Nothing was merged: {reason}."]
    lines = list(describe_merge(overview["merge"])) if "merge" in overview else []
    return [*lines, describe_plan(overview["plan"])] if "plan" in overview else lines
