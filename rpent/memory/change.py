"""Changes a memory atomically, under its lock. Nothing else may write to one.

A change is first written to a journal, in one rename. If the process dies while it applies the
journal, whoever takes the lock next finishes it.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import filelock
from pydantic import BaseModel, ValidationError

from rpent.errors import BadInput, Fault
from rpent.files.jsonfiles import check_version, read_json, read_text, write_json, write_whole
from rpent.memory import FORMAT_VERSION, JOURNAL, LOCK
from rpent.memory.folder import Memory


class _Journal(BaseModel):
    format_version: int
    steps: list[tuple[str, str | None]]
    """A path in the memory, and its new text or None to remove it."""


class Transaction:
    """Collects a change's writes and removals. `memory` shows the folder as it was before."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.steps: list[tuple[Path, str | None]] = []

    def write(self, path: Path, text: str) -> None:
        self._check(path)
        self.steps.append((path, text))

    def remove(self, path: Path) -> None:
        self._check(path)
        self.steps.append((path, None))

    def keep(self, path: Path, text: str) -> Path:
        """Write without replacing other text: a name that is taken gets a number."""
        numbered = (path.with_stem(f"{path.stem}.{count}") for count in itertools.count(2))
        planned = dict(self.steps)
        free = next(
            each
            for each in itertools.chain([path], numbered)
            if planned.get(each, text) == text and _is_free(each, text)
        )
        self.write(free, text)
        return free

    def move(self, path: Path, folder: Path) -> None:
        self.keep(folder / path.name, read_text(self.memory.check_holds(path)))
        self.remove(path)

    def _check(self, path: Path) -> None:
        """Refuse a path that cannot be written, since its journal would block later changes."""
        self.memory.check_holds(path)
        if path.is_dir() or any(each.exists() and not each.is_dir() for each in path.parents):
            raise BadInput(f"Cannot write {path}: a file or folder is in the way. Move it.")


@contextlib.contextmanager
def changing(root: Path) -> Iterator[Transaction]:
    """Wait for the lock, and make the change when the block ends without an error."""
    memory = Memory(root)
    with locked(memory, memory.root / LOCK):
        _carry_out(memory)
        change = Transaction(memory)
        yield change
        if change.steps:
            steps = [(path.relative_to(memory.root), text) for path, text in change.steps]
            write_json(memory.root / JOURNAL, {"format_version": FORMAT_VERSION, "steps": steps})
            _carry_out(memory)


@contextlib.contextmanager
def locked(memory: Memory, path: Path, busy: str | None = None) -> Iterator[None]:
    """Hold a file lock, freed if the process dies. With `busy`, raise it instead of waiting."""
    lock = filelock.FileLock(memory.check_holds(path), blocking=busy is None)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise BadInput(busy) from None
    except OSError as error:
        raise Fault(f"Cannot lock {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def _carry_out(memory: Memory) -> None:
    path = memory.root / JOURNAL
    if not path.exists():
        return
    content = read_json(path)
    check_version(content, path, FORMAT_VERSION)
    try:
        steps = _Journal.model_validate(content).steps
    except ValidationError:
        raise BadInput(f"{path} is not a merge's journal. Remove it.") from None
    # The memory may have come from someone else, with a journal in it.
    if outside := [name for name, _ in steps if not memory.holds(memory.root / name)]:
        raise BadInput(f"{path} names {outside[0]!r}, which is outside the memory. Remove it.")
    for name, text in [*steps, (JOURNAL, None)]:
        if text is not None:
            write_whole(memory.root / name, text)
            continue
        try:
            (memory.root / name).unlink(missing_ok=True)
        except OSError as error:
            raise Fault(f"Cannot remove {memory.root / name}: {error.strerror}.") from error


def _is_free(path: Path, text: str) -> bool:
    return not path.exists() or (path.is_file() and path.read_bytes() == text.encode())
