"""The HTML page of a sweep, and its `summary.json`."""

from __future__ import annotations

from typing import Any

from rpent.errors import BadInput
from rpent.files.jsonfiles import write_json, write_whole
from rpent.records import REPORT
from rpent.records.run import Run
from rpent_apps.evaluation.sweep import EPISODES, SUMMARY
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.results import Result
from rpent_apps.evaluation.sweep.summary import summarise, tally
from rpent_apps.viewer.report.page import render


def write_report(sweep: Sweep) -> dict[str, Any]:
    """Write both files from the results so far, and return the summary."""
    summary = summarise(sweep)
    write_json(sweep.folder / SUMMARY, summary)
    links = {
        name: f"{EPISODES}/{name}/{REPORT}"
        for name in sweep.results
        if (sweep.run_folder(name) / REPORT).exists()
    }
    missed = [r for r in sweep.results.values() if not r.success and r.ending != "no_plan"]
    page = render(
        "sweep.html",
        summary=summary,
        settings=sweep.settings,
        grids=_grids(sweep),
        missed=sorted(missed, key=lambda result: (result.ending, result.episode)),
        links=links,
    )
    write_whole(sweep.folder / REPORT, page)
    return summary


def _grids(sweep: Sweep) -> dict[str | None, list[dict[str, Any]]]:
    """For each suite, a row for each task."""
    settings = sweep.settings
    by_task: dict[object, dict[int | None, Result]] = {}
    for result in sweep.results.values():
        by_task.setdefault((result.suite, result.task), {})[result.seed] = result
    return {
        suite: [_row(sweep, task, by_task.get((suite, task), {})) for task in settings.tasks]
        for suite in settings.suites
    }


def _row(sweep: Sweep, task: object, by_seed: dict[int | None, Result]) -> dict[str, Any]:
    instructions = (_instruction(sweep, result) for result in by_seed.values())
    return {
        "task": task,
        "instruction": next(filter(None, instructions), ""),
        "cells": [by_seed.get(seed) for seed in sweep.settings.seeds],
        "tally": tally(by_seed.values()),
    }


def _instruction(sweep: Sweep, result: Result) -> str:
    try:
        return Run(sweep.run_folder(result.episode)).task_language
    except BadInput:
        return ""
