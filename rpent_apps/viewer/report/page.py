"""The HTML page of one episode."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2

from rpent.files.jsonfiles import dumps, write_whole
from rpent.records import REPORT, VIDEO
from rpent.records.run import Run

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
)
_TEMPLATES.filters["json"] = dumps
_ASIDES = ("reading", "refusal", "operator", "model_fault")


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def write_page(run: Run) -> Path:
    """Write `report.html`. It links to the folder's images and video, and loads nothing else."""
    steps = [step | {"images": _links(run, step["step"])} for step in run.steps]
    unfinished = run.last("intent") if run.last("intent").get("step") == len(steps) else None
    page = render(
        "episode.html",
        run=run,
        steps=steps,
        starts={each.start: each.number for each in run.attempts if "exploration" in run.header},
        asides=_asides(run),
        unfinished=unfinished,
        error=run.problem,
        video=VIDEO if (run.folder / VIDEO).exists() else None,
    )
    write_whole(run.folder / REPORT, page)
    return run.folder / REPORT


def _links(run: Run, step: int) -> dict[str, Path]:
    return {camera: path.relative_to(run.folder) for camera, path in run.images(step).items()}


def _asides(run: Run) -> dict[int, list[dict[str, Any]]]:
    """The readings, refusals, model faults and messages that came after each step."""
    # A refused motion still logs an intent, and the next step reuses its number.
    intents = {event["step"]: event for event in run.all("intent")}
    moved = {step["step"] for step in run.steps if step["command"]}
    asides: dict[int, list[dict[str, Any]]] = {}
    step = 0
    for event in run.events:
        if event["event"] == "intent" and event["step"] in moved:
            step = event["step"] if intents[event["step"]] is event else step
        elif event["event"] == "operator":
            step = event["step"] or 0
        if event["event"] in _ASIDES or event.get("type") == "text":
            asides.setdefault(step, []).append(event)
    return asides
