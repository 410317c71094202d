"""The HTML page of a sweep, and its `summary.json`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.files.jsonfiles import write_json
from rpent.records import REPORT
from rpent.records.run import Run
from rpent_apps.evaluation.sweep import SUMMARY
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.summary import summarise
from rpent_apps.viewer.content.sweep import details, summary
from rpent_apps.viewer.report.page import page_of, write_view


def write_report(sweep: Sweep) -> dict[str, Any]:
    """Write both files from the results so far, and return the summary."""
    figures = summarise(sweep)
    write_json(sweep.folder / SUMMARY, figures)
    grid = details(sweep, lambda folder: page_of(folder, sweep.folder), _instruction)
    write_view(sweep.folder / REPORT, "sweep", summary(sweep) | grid)
    return figures


def _instruction(folder: Path) -> str:
    try:
        return Run(folder).task_language
    except BadInput:
        return ""
