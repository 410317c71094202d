"""The runs, explorations and sweeps that a page may read. It knows them by ids, never by paths."""

from __future__ import annotations

import base64
import contextlib
import functools
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from rpent.errors import BadInput, Refused, describe
from rpent.records import EVENTS, EXPLORATION, HEADER, SESSIONS
from rpent.records.exploration import Exploration, is_exploration
from rpent.records.run import Run
from rpent_apps.evaluation.sweep import RESULTS, SETTINGS
from rpent_apps.evaluation.sweep.folder import Sweep, is_sweep
from rpent_apps.evaluation.sweep.summary import tally

_KINDS = {"run": (HEADER, EVENTS), "exploration": (EXPLORATION,) * 2, "sweep": (SETTINGS, RESULTS)}
"""For each kind of folder, the file that identifies it and the one that grows as it runs."""
_DEPTH = 3
DAMAGE = (BadInput, OSError, LookupError, TypeError, ValueError)
"""What reading a damaged folder can raise."""


class RunIndex:
    """Finds the run folders under some roots, and gives each an id."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self._roots = [root.resolve() for root in roots]
        self._noticed: set[Path] = set()
        self._folders: dict[str, Path] = {}

    def folder(self, name: str) -> Path:
        if name not in self._folders:
            raise BadInput("This dashboard knows no such run. Choose one from the list.")
        return self._folders[name]

    def notice(self, folder: Path) -> str:
        """Index a running server's folder and any exploration or sweep above it. Returns its id."""
        folder = folder.resolve()
        above = folder.parent.parent
        whole = above if is_exploration(above) or is_sweep(above) else folder
        self._noticed.add(whole)
        self._name(whole)
        return self._name(folder)

    def part(self, whole: Path, *names: str | Path) -> str | None:
        """The id of a session or an episode, if it has begun."""
        folder = inside(whole, *names)
        return self._name(folder) if (folder / HEADER).is_file() else None

    def whole(self, folder: Path) -> dict[str, str | None] | None:
        """The exploration or sweep that a run belongs to."""
        above = folder.parent.parent
        known = _id(above) in self._folders
        return {"id": _id(above), "kind": _kind(above)} if known else None

    def listing(self, limit: int) -> dict[str, Any]:
        """The newest folders first."""
        found = {each for root in (*self._roots, *self._noticed) for each in _under(root, _DEPTH)}
        newest = sorted(found, key=lambda each: (each[0], each[1].name), reverse=True)[:limit]
        entries: list[dict[str, Any]] = [
            {"id": self._name(folder), "name": folder.name, "began": began, **summary(folder)}
            for began, folder in newest
        ]
        entries.sort(key=lambda entry: entry["began"], reverse=True)
        return {"roots": self._roots, "entries": entries, "more": len(found) > limit}

    def _name(self, folder: Path) -> str:
        self._folders[_id(folder)] = folder
        return _id(folder)


def inside(folder: Path, *names: str | Path) -> Path:
    """A path in a resolved folder. Neither a link nor a name in a record may lead out of it."""
    path = folder.joinpath(*names).resolve()
    if not path.is_relative_to(folder):
        raise Refused(f"{folder.joinpath(*names)} leads out of {folder}, so it is not shown.")
    return path


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def summary(folder: Path) -> dict[str, Any]:
    """A folder's entry in the list of runs, with a `problem` if it cannot be read."""
    kind = _kind(folder) or "run"
    try:
        growing = [inside(folder, name) for name in _KINDS[kind]][-1]
        stat = growing.stat() if growing.exists() else None
        return {"kind": kind, **_summary(folder, kind, stat and (stat.st_size, stat.st_mtime_ns))}
    except DAMAGE as error:
        return {"kind": kind, "problem": describe(error)}


@functools.lru_cache(maxsize=4096)
def _summary(folder: Path, kind: str, version: object) -> dict[str, Any]:
    if kind == "sweep":
        sweep = Sweep(folder)
        settings, counts = sweep.settings, tally(sweep.results.values())
        about = {"robot": settings.robot, "planner": settings.planner.get("planner")}
        title = ", ".join(filter(None, settings.suites)) or settings.robot
        return {**about, "title": title, "episodes": settings.episodes, **counts}
    if kind == "exploration":
        overview = Exploration(folder).overview
        first = summary(inside(folder, SESSIONS, "session_001"))
        about = _about(overview)
        ending = overview["ending"] or "unfinished"
        return {**about, "title": first.get("title") or overview["tag"], "ending": ending}
    run = Run(folder)
    return {**_about(run.header), "title": run.task_language or run.tag, "ending": _ending(run)}


def _about(header: Mapping[str, Any]) -> dict[str, Any]:
    """The robot, planner and start time from a header. A file's mtime changes when it is copied."""
    about = {key: header.get(key) for key in ("robot", "planner")}
    if "started" in header:
        about["began"] = datetime.fromisoformat(header["started"]).timestamp()
    return about


def _ending(run: Run) -> str:
    if not run.outcome_known:
        return "unknown"
    if not (outcome := run.last("outcome")):
        return "unfinished"
    return "solved" if outcome["success"] else "fault" if run.error else "unsolved"


def _under(folder: Path, depth: int) -> Iterator[tuple[float, Path]]:
    """Each run, exploration or sweep below `folder`, with its time. Links are not followed."""
    with contextlib.suppress(OSError):
        if kind := _kind(folder):
            yield (folder / _KINDS[kind][0]).stat().st_mtime, folder
        elif depth:
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                    yield from _under(Path(entry.path), depth - 1)


def _kind(folder: Path) -> str | None:
    return next((kind for kind, files in _KINDS.items() if (folder / files[0]).is_file()), None)


def _id(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
