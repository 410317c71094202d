"""What the page says of one run, apart from its events, steps and images."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from rpent.records import EXPLORATION, SESSIONS, VIDEO
from rpent.records.run import Run
from rpent_apps.evaluation.sweep import EPISODES, SETTINGS

_WHOLES = {EPISODES: ("sweep", SETTINGS), SESSIONS: ("exploration", EXPLORATION)}


def summary(run: Run) -> dict[str, Any]:
    """The run's entry in the list of runs."""
    return {**origin(run.header), "title": run.task_language or run.tag, "ending": _ending(run)}


def details(run: Run) -> dict[str, Any]:
    """What the run's own view adds. It reads no log, so it may be called several times a second."""
    return {
        "header": {key: run.header.get(key) for key in ("tag", "robot", "planner", "rpent")},
        "session": run.header.get("exploration", {}).get("session"),
        "outcome_known": run.outcome_known,
        "diagnosis": run.diagnosis,
        "folder": run.folder.name,
        "video": (run.folder / VIDEO).is_file(),
    }


def origin(header: Mapping[str, Any]) -> dict[str, Any]:
    """The robot, the planner and the start. A file's own time changes when it is copied."""
    found = {key: header.get(key) for key in ("robot", "planner")}
    if "started" in header:
        found["began"] = datetime.fromisoformat(header["started"]).timestamp()
    return found


def part_of(folder: Path) -> str | None:
    """The kind of the folder two above this run, if it is a sweep or an exploration."""
    kind, marker = _WHOLES.get(folder.parent.name, (None, ""))
    return kind if kind and (folder.parent.parent / marker).is_file() else None


def _ending(run: Run) -> str:
    if not run.outcome_known:
        return "unknown"
    if run.success:
        return "solved"
    planner_ending = run.last("planner").get("ending")
    if run.error or planner_ending == "fault":
        return "fault"
    if planner_ending == "interrupted":
        return "interrupted"
    return "unsolved" if run.last("outcome") or run.claim else "unfinished"
