"""The data that the page shows of a run, exploration or sweep. Nothing here writes a file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.records import EVENTS, EXPLORATION, HEADER, SESSIONS, STEPS, VIDEO
from rpent.records.exploration import Exploration
from rpent.records.frames import image_path
from rpent.records.run import Run
from rpent_apps.evaluation.sweep import EPISODES, RESULTS, SETTINGS
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.summary import tally
from rpent_apps.viewer.dashboard.run_index import RunIndex, data_url, inside, summary


def run(library: RunIndex, name: str, events_from: int, steps_from: int) -> dict[str, Any]:
    """The events and the steps that follow these offsets in their files."""
    folder = library.folder(name)
    inside(folder, HEADER)
    found = Run(folder)
    events, events_to = _lines_after(inside(folder, EVENTS), events_from)
    steps, steps_to = _lines_after(inside(folder, STEPS), steps_from)
    return {
        "header": {key: found.header.get(key) for key in ("tag", "robot", "planner")},
        "session": found.header.get("exploration", {}).get("session"),
        "outcome_known": found.outcome_known,
        "folder": folder.name,
        "whole": library.whole(folder),
        "video": (folder / VIDEO).is_file(),
        "events": events,
        "steps": steps,
        "next": {"events": events_to, "steps": steps_to},
    }


def images(folder: Path, step: int) -> dict[str, str]:
    """The image of each camera that was read at this step."""
    pattern = image_path(Path(), step, "*")
    prefix = pattern.stem.removesuffix("*")
    return {
        path.stem.removeprefix(prefix): data_url(inside(folder, path).read_bytes())
        for path in sorted(folder.glob(str(pattern)))
    }


def exploration(library: RunIndex, name: str) -> dict[str, Any]:
    """An exploration's sessions, including a running one that its overview does not list yet."""
    folder = library.folder(name)
    inside(folder, EXPLORATION)
    overview = Exploration(folder).overview
    told = {folder / session["folder"]: session for session in overview["sessions"]}
    sessions = [
        {"attempts": [], **told.get(part, {}), "session": number, "id": library.part(folder, part)}
        for number, part in enumerate(sorted(folder.glob(f"{SESSIONS}/session_*")), 1)
    ]
    kept = {key: overview.get(key) for key in ("error", "not_merged", "merge", "plan")}
    return {**summary(folder), **kept, "folder": folder.name, "sessions": sessions}


def sweep(library: RunIndex, name: str) -> dict[str, Any]:
    folder = library.folder(name)
    for file in (SETTINGS, RESULTS):
        inside(folder, file)
    found = Sweep(folder)
    settings = found.settings
    rows: dict[object, dict[int | None, dict[str, Any]]] = {}
    for result in found.results.values():
        rows.setdefault((result.suite, result.task), {})[result.seed] = {
            **result.model_dump(include={"episode", "ending", "reason", "error"}),
            "id": library.part(folder, EPISODES, result.episode),
        }

    def row(suite: str | None, task: int | str | None) -> dict[str, Any]:
        cells = [rows.get((suite, task), {}).get(seed) for seed in settings.seeds]
        shown = next((cell["id"] for cell in cells if cell and cell["id"]), None)
        title = summary(library.folder(shown)).get("title") if shown else None
        return {"task": task, "title": title, "cells": cells}

    suites = [
        {
            "suite": suite,
            "rows": [row(suite, task) for task in settings.tasks],
            **tally([result for result in found.results.values() if result.suite == suite]),
        }
        for suite in settings.suites
    ]
    return {**summary(folder), "folder": folder.name, "seeds": settings.seeds, "suites": suites}


def _lines_after(path: Path, offset: int) -> tuple[list[Any], int]:
    """The whole lines of a file that is still being written, and the offset of the rest."""
    if not path.exists():
        return [], offset
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read()
    whole = data[: data.rfind(b"\n") + 1]
    try:
        lines = [json.loads(line) for line in whole.split(b"\n") if line.strip()]
    except ValueError as error:
        raise BadInput(f"{path} has a line that is not valid JSON.") from error
    return lines, offset + len(whole)
