"""The runs, explorations and sweeps that a page may read. It knows them by ids, never by paths."""

from __future__ import annotations

import base64
import contextlib
import fcntl
import functools
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rpent.errors import BadInput, Refused, describe
from rpent.records import EVENTS, EXPLORATION, HEADER, SESSIONS, STEPS
from rpent.records.exploration import Exploration
from rpent.records.run import Run
from rpent_apps.evaluation.sweep import EPISODES, LOCK, RESULTS, SETTINGS
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.viewer.content import DAMAGE, exploration, run, sweep

_KINDS = {
    "run": (HEADER, EVENTS, STEPS),
    "exploration": (EXPLORATION,),
    "sweep": (SETTINGS, RESULTS),
}
"""For each kind of folder, the files that its line in the list is read from. The first marks it."""
_DEPTH = 3


class RunIndex:
    """Finds the run folders under some roots, and gives each an id that outlasts a restart."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self._roots = [root.resolve() for root in roots]
        self._noticed: set[Path] = set()
        self._folders: dict[str, Path] = {}

    def folder(self, name: str) -> Path:
        """The folder with this id. An unknown id, as from a bookmark, starts a new search."""
        if name not in self._folders:
            for whole in self._found():
                for folder in (whole, *_parts(whole)):
                    self._name(folder)
        if name not in self._folders:
            raise BadInput("This dashboard knows no such run. Choose one from the list.")
        return self._folders[name]

    def notice(self, folder: Path) -> str:
        """Index a running server's folder and any exploration or sweep above it. Returns its id."""
        folder = folder.resolve()
        whole = folder.parent.parent if run.part_of(folder) else folder
        self._noticed.add(whole)
        self._name(whole)
        return self._name(folder)

    def part(self, whole: Path, *names: str | Path) -> str | None:
        """The id of a session or an episode, if it has begun."""
        folder = inside(whole, *names)
        return self._name(folder) if (folder / HEADER).is_file() else None

    def whole(self, folder: Path) -> dict[str, str | None] | None:
        """The exploration or sweep that a run belongs to."""
        above, kind = _id(folder.parent.parent), run.part_of(folder)
        return {"id": above, "kind": kind} if kind and above in self._folders else None

    def label(self, folder: Path) -> str:
        """Its path below the roots, which tells `modelA/goal` from `modelB/goal`."""
        roots = [root for root in self._roots if root.exists()]
        top = Path(os.path.commonpath(roots or [folder]))
        if folder == top:
            return folder.name
        return str(folder.relative_to(top) if folder.is_relative_to(top) else folder)

    def listing(self, limit: int) -> dict[str, Any]:
        """The newest folders first."""
        found = [(began(folder), folder) for folder in self._found()]
        entries = [
            {"id": self._name(folder), "name": folder.name, "label": self.label(folder)}
            | {"began": time, **summary(folder)}
            for time, folder in sorted(found, reverse=True)[:limit]
        ]
        return {"roots": self._roots, "entries": entries, "more": len(found) > limit}

    def comparable(self, folder: Path) -> list[dict[str, str]]:
        """The other sweeps of this sweep's robot that share a suite with it."""

        def scenes(each: Path) -> set[object]:
            line = summary(each)
            return {(line["robot"], suite) for suite in line.get("suite_names", ())}

        others = (each for each in self._found() - {folder} if _kind(each) == "sweep")
        alike = sorted(each for each in others if scenes(each) & scenes(folder))
        return [{"id": self._name(each), "label": self.label(each)} for each in alike]

    def _found(self) -> set[Path]:
        return {each for root in (*self._roots, *self._noticed) for each in _under(root, _DEPTH)}

    def _name(self, folder: Path) -> str:
        name = _id(folder)
        self._folders[name] = folder
        return name


def inside(folder: Path, *names: str | Path) -> Path:
    """A path in a resolved folder. Neither a link nor a name in a record may lead out of it."""
    path = folder.joinpath(*names).resolve()
    if not path.is_relative_to(folder):
        raise Refused(f"{folder.joinpath(*names)} leads out of {folder}, so it is not shown.")
    return path


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def version(folder: Path, *names: str) -> tuple[object, ...]:
    """A value that changes whenever one of these files in the folder does."""
    paths = [inside(folder, name) for name in names]
    return tuple((s.st_size, s.st_mtime_ns) for s in map(Path.stat, filter(Path.exists, paths)))


def summary(folder: Path) -> dict[str, Any]:
    """A folder's entry in the list of runs, with a `problem` if it cannot be read."""
    kind = _kind(folder) or "run"
    try:
        line = {"kind": kind, **_summary(folder, kind, version(folder, *_KINDS[kind]))}
    except DAMAGE as error:
        return {"kind": kind, "problem": describe(error)}
    if kind == "sweep" and line["ending"] == "unfinished":
        line["ending"] = "running" if is_running(folder) else "interrupted"
    return line


def began(folder: Path) -> float:
    """The start that the records give, or else the time of the file that marks the folder."""
    kind = _kind(folder) or "run"
    with contextlib.suppress(*DAMAGE):
        if kind == "run":
            return _run_began(folder, version(folder, HEADER))
        return float(summary(folder)["began"])
    with contextlib.suppress(OSError):
        return (folder / _KINDS[kind][0]).stat().st_mtime
    return 0.0


def is_running(sweep_folder: Path) -> bool:
    """Whether `rpent eval` holds the sweep's lock."""
    try:
        with (sweep_folder / LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@functools.lru_cache(maxsize=4096)
def _summary(folder: Path, kind: str, version: object) -> dict[str, Any]:
    if kind == "sweep":
        return sweep.summary(Sweep(folder))
    if kind == "exploration":
        first = summary(inside(folder, SESSIONS, "session_001"))
        return exploration.summary(Exploration(folder), first.get("title"))
    return run.summary(Run(folder))


@functools.lru_cache(maxsize=65536)
def _run_began(folder: Path, version: object) -> float:
    """Every run is sorted by this, so it reads the header alone."""
    return float(run.origin(Run(folder).header)["began"])


def _under(folder: Path, depth: int) -> Iterator[Path]:
    """Each folder of a run, an exploration or a sweep, to this depth. Links are not followed."""
    with contextlib.suppress(OSError):
        if _kind(folder):
            yield folder
        elif depth:
            for each in _subfolders(folder):
                yield from _under(each, depth - 1)


def _parts(whole: Path) -> list[Path]:
    """A sweep's episodes, or an exploration's sessions."""
    with contextlib.suppress(*DAMAGE):
        return _subfolders(inside(whole, EPISODES if _kind(whole) == "sweep" else SESSIONS))
    return []


def _subfolders(folder: Path) -> list[Path]:
    entries = [each for each in os.scandir(folder) if each.is_dir(follow_symlinks=False)]
    return [Path(each.path) for each in entries if not each.name.startswith(".")]


def _kind(folder: Path) -> str | None:
    return next((kind for kind, files in _KINDS.items() if (folder / files[0]).is_file()), None)


def _id(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
