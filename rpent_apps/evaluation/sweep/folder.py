"""A sweep's folder: its settings, its results and the runs behind them."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rpent.errors import BadInput, Fault
from rpent.files.jsonfiles import (
    append_line,
    check_version,
    dumps,
    read_json,
    read_lines,
    write_json,
    write_whole,
)
from rpent.files.validation import Model, validated
from rpent.records.run import Run
from rpent.version import __version__
from rpent_apps.evaluation.sweep import ABORTED, EPISODES, FORMAT_VERSION, LOCK, RESULTS, SETTINGS
from rpent_apps.evaluation.sweep.code import Code, fingerprint
from rpent_apps.evaluation.sweep.results import Result
from rpent_apps.evaluation.sweep.settings import Settings

# Longer than the workers of a killed sweep take to notice and stop.
LOCK_WAIT_S = 12.0


def is_sweep(folder: Path) -> bool:
    return (folder / SETTINGS).is_file()


class Sweep:
    """Reads and writes the folder of one sweep."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / SETTINGS
        self.settings = _parse(Settings, read_json(path), path, str(path))
        self.results: dict[str, Result] = {}
        """By episode, in the order in which they ended."""
        path = folder / RESULTS
        for number, line in read_lines(path, may_be_torn=True) if path.exists() else ():
            result = _parse(Result, line, path, f"{path}, line {number}")
            if self.results.setdefault(result.episode, result) is not result:
                raise BadInput(f"{path}, line {number}: {result.episode} is there twice.")

    def run_folder(self, episode: str) -> Path:
        return self.folder / EPISODES / episode

    def made(self, run: Run) -> bool:
        return bool(run.header.get("sweep") == self.settings.id)

    def note_code(self, *, accept_change: bool = False) -> None:
        """Record the code that is about to run. Other code than before must be accepted."""
        now, before = fingerprint(self.settings.robot), self.settings.code
        if before and before[-1].fingerprint == now:
            return
        if before and not accept_change:
            raise BadInput(
                f"{self.folder} ran under other code ({before[-1].fingerprint}, now {now}). Give "
                "another --output-dir, or --accept-code-change to mix the two and record that."
            )
        code = Code(fingerprint=now, rpent=__version__, after_results=len(self.results))
        self.settings = self.settings.model_copy(update={"code": [*before, code]})
        write_json(self.folder / SETTINGS, self.settings.model_dump())

    def add(self, result: Result) -> None:
        append_line(self.folder / RESULTS, result.model_dump())
        self.results[result.episode] = result

    def forget_faults(self) -> set[str]:
        """Drop the episodes that ended in a fault, and any line that a kill left incomplete."""
        faulty = {name for name, result in self.results.items() if result.ending == "fault"}
        self.results = {name: each for name, each in self.results.items() if name not in faulty}
        self.save()
        return faulty

    def save(self) -> None:
        """Write every result anew."""
        lines = [dumps(result.model_dump()) + "\n" for result in self.results.values()]
        write_whole(self.folder / RESULTS, "".join(lines))

    def set_aside(self, episode: str) -> None:
        """Move the episode's last run to `aborted/`, to make room for another attempt."""
        if not self.run_folder(episode).exists():
            return
        target = self._next_aborted(episode)[1]
        try:
            target.parent.mkdir(exist_ok=True)
            self.run_folder(episode).rename(target)
        except OSError as error:
            raise Fault(f"Cannot write {target}: {error.strerror}.") from error

    def note_fault(self, episode: str, problem: str) -> None:
        """Record a worker's failure in the episode's folder, which may hold no other record."""
        write_whole(self.run_folder(episode) / "worker_fault.txt", f"{problem}\n")

    def attempts(self, episode: str) -> int:
        """How many runs the episode has had, the one in its own folder included."""
        return self._next_aborted(episode)[0]

    def _next_aborted(self, episode: str) -> tuple[int, Path]:
        paths = ((n, self.folder / ABORTED / f"{episode}.{n}") for n in itertools.count(1))
        return next((number, path) for number, path in paths if not path.exists())


@contextlib.contextmanager
def claimed(folder: Path, settings: Settings) -> Iterator[tuple[Sweep, int]]:
    """Begin a sweep in `folder`, or resume the one that is there.

    It also yields the descriptor of the folder's lock. Workers inherit it, so that a sweep never
    resumes while the workers of a killed one are still writing.
    """
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not is_sweep(folder) and any(folder.glob("[!.]*")):
                raise BadInput(f"{folder} holds other files. Give an empty or new --output-dir.")
            lock = stack.enter_context((folder / LOCK).open("a")).fileno()
        except OSError as error:
            raise BadInput(f"Cannot use {folder} for the sweep: {error.strerror}.") from error
        _acquire(lock, folder)
        if not is_sweep(folder):
            write_json(folder / SETTINGS, settings.model_dump())
        sweep = Sweep(folder)
        if differences := sweep.settings.differences(settings):
            raise BadInput(
                f"{folder} holds a sweep with other settings: {'; '.join(differences)}. "
                "Repeat its settings to resume it, or give another --output-dir."
            )
        yield sweep, lock


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[Sweep]:
    """A sweep that is not running, for changing its results."""
    with (folder / LOCK).open("a") as lock:
        _acquire(lock.fileno(), folder)
        yield Sweep(folder)


def _acquire(lock: int, folder: Path) -> None:
    deadline = time.monotonic() + LOCK_WAIT_S
    while time.monotonic() < deadline:
        with contextlib.suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.1)
    raise BadInput(f"Another sweep is running in {folder}. Let it end, or stop it first.")


def _parse(model: type[Model], content: dict[str, Any], path: Path, where: str) -> Model:
    check_version(content, path, FORMAT_VERSION)
    return validated(model, content, where)
