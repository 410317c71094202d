"""What the page says of a sweep: its rates, its settings and each episode's result."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rpent.files.jsonfiles import read_json
from rpent.records.run import Run
from rpent_apps.evaluation.sweep import EPISODES, SUMMARY
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.results import Result
from rpent_apps.evaluation.sweep.summary import tally
from rpent_apps.viewer.content import DAMAGE, Link
from rpent_apps.viewer.content.run import origin

_CELL = {"episode", "ending", "reason", "error", "steps", "seconds", "clean", "cause", "why"}


def summary(sweep: Sweep) -> dict[str, Any]:
    """The sweep's entry in the list of runs. `ending` is complete, faults_remain or unfinished."""
    settings, counts = sweep.settings, tally(sweep.results.values())
    ending = "faults_remain" if counts["faults"] else "complete"
    return {
        **_began(sweep),
        "robot": settings.robot,
        "planner": settings.planner.get("planner"),
        "model": settings.planner.get("model"),
        "title": ", ".join(filter(None, settings.suites)) or settings.robot,
        "ending": ending if len(sweep.results) >= settings.episodes else "unfinished",
        "episodes": settings.episodes,
        "suite_names": settings.suites,
        "settings": settings.planner | settings.options,
        **counts,
    }


def details(sweep: Sweep, link: Link, instruction: Callable[[Path], str | None]) -> dict[str, Any]:
    """`instruction` reads the task's sentence from an episode's folder."""
    settings = sweep.settings
    by_task: dict[object, dict[int | None, Result]] = {}
    for result in sweep.results.values():
        by_task.setdefault((result.suite, result.task), {})[result.seed] = result

    def cell(result: Result) -> dict[str, Any]:
        return result.model_dump(include=_CELL) | {"id": link(sweep.run_folder(result.episode))}

    def row(suite: str | None, task: int | str | None) -> dict[str, Any]:
        results = by_task.get((suite, task), {})
        titles = (instruction(sweep.run_folder(each.episode)) for each in results.values())
        counts = tally(results.values())
        return {
            "task": task,
            "title": next(filter(None, titles), None),
            "cells": [cell(results[seed]) if seed in results else None for seed in settings.seeds],
            **{key: counts[key] for key in ("solved", "scored")},
        }

    suites = [
        {
            "suite": suite,
            "rows": [row(suite, task) for task in settings.tasks],
            **tally([result for result in sweep.results.values() if result.suite == suite]),
        }
        for suite in settings.suites
    ]
    written = sweep.folder / SUMMARY
    return {
        "folder": sweep.folder.name,
        "label": sweep.folder.name,
        "seeds": settings.seeds,
        "suites": suites,
        "unscored": [{"episode": each.name, "id": link(each)} for each in _unscored(sweep)],
        "versions": read_json(written).get("versions", {}) if written.is_file() else {},
    }


def _unscored(sweep: Sweep) -> list[Path]:
    """The episodes that have begun and have no result: running, or cut short."""
    folders = (sweep.folder / EPISODES).glob("[!.]*")
    return sorted(each for each in folders if each.name not in sweep.results)


def _began(sweep: Sweep) -> dict[str, float]:
    """The start of the first episode that left a record. The settings hold no date."""
    for folder in itertools.chain(map(sweep.run_folder, sweep.results), _unscored(sweep)):
        with contextlib.suppress(*DAMAGE):
            return {"began": origin(Run(folder).header)["began"]}
    return {}
