"""The dashboard's answers about runs, explorations and sweeps. Each reads only its folders."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.records import DIAGNOSIS, EVENTS, EXPLORATION, HEADER, STEPS
from rpent.records.exploration import Exploration
from rpent.records.frames import image_path
from rpent.records.run import Run
from rpent_apps.evaluation.comparison.pairing import compare
from rpent_apps.evaluation.sweep import EPISODES, RESULTS, SETTINGS, SUMMARY
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.viewer.content import DAMAGE
from rpent_apps.viewer.content.comparison import details as comparison_details
from rpent_apps.viewer.content.exploration import details as exploration_details
from rpent_apps.viewer.content.run import details as run_details
from rpent_apps.viewer.content.sweep import details as sweep_details
from rpent_apps.viewer.dashboard.run_index import RunIndex, data_url, inside, summary, version

_SWEEP_FILES = (SETTINGS, RESULTS, SUMMARY, EPISODES)


def run(
    library: RunIndex, name: str, events_from: int, steps_from: int, start: str | None = None
) -> dict[str, Any]:
    """The events and the steps that follow these offsets in their files.

    A resumed sweep starts an episode again in the same folder. If `start`, from an earlier answer's
    `next`, is no longer the current one, the answer has `afresh` and holds every line.
    """
    folder = library.folder(name)
    for file in (HEADER, DIAGNOSIS):
        inside(folder, file)
    found, current = Run(folder), _start_of(folder)
    if afresh := start not in (None, current):
        events_from = steps_from = 0
    events, events_to = _lines_after(inside(folder, EVENTS), events_from)
    steps, steps_to = _lines_after(inside(folder, STEPS), steps_from)
    return {
        **summary(folder),
        **run_details(found),
        "whole": library.whole(folder),
        "afresh": afresh,
        "events": events,
        "steps": steps,
        "next": {"events": events_to, "steps": steps_to, "start": current},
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
    folder = library.folder(name)

    def picture(session: Path, step: int) -> str | None:
        for file in (HEADER, EVENTS):
            inside(folder, session, file)
        with contextlib.suppress(*DAMAGE):
            for path in Run(session).images(step).values():
                return data_url(inside(folder, path).read_bytes())
        return None

    inside(folder, EXPLORATION)
    link = functools.partial(library.part, folder)
    found = exploration_details(Exploration(folder), link, picture)
    return {**summary(folder), **found, "label": library.label(folder)}


def sweep(library: RunIndex, name: str) -> dict[str, Any]:
    folder = library.folder(name)
    grid = _grid(library, folder, version(folder, *_SWEEP_FILES))
    found = {**summary(folder), **grid, "label": library.label(folder)}
    return found | {"comparable": library.comparable(folder)}


def comparison(library: RunIndex, name: str, other: str) -> dict[str, Any]:
    a, b = library.folder(name), library.folder(other)
    return _comparison(library, a, b, (version(a, *_SWEEP_FILES), version(b, *_SWEEP_FILES)))


@functools.lru_cache(maxsize=8)
def _comparison(library: RunIndex, a: Path, b: Path, version: object) -> dict[str, Any]:
    def link(folder: Path) -> str | None:
        whole = a if folder.is_relative_to(a) else b
        return library.notice(whole) if folder == whole else library.part(whole, folder)

    return comparison_details(compare(Sweep(a), Sweep(b)), link)


@functools.lru_cache(maxsize=8)
def _grid(library: RunIndex, folder: Path, version: object) -> dict[str, Any]:
    def instruction(episode: Path) -> str | None:
        return summary(inside(folder, episode)).get("title")

    return sweep_details(Sweep(folder), functools.partial(library.part, folder), instruction)


def _start_of(folder: Path) -> str:
    """The first event has the time of the start, to the millisecond."""
    with contextlib.suppress(FileNotFoundError), inside(folder, EVENTS).open("rb") as events:
        return hashlib.sha256(events.readline()).hexdigest()[:16]
    return ""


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
