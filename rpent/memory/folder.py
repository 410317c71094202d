"""Reads a memory folder, under any of the names that RPent has used. Nothing here writes."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rpent.errors import BadInput
from rpent.memory import CONFLICTS, GLOBAL, INBOXES, INDEX, SOLVED, SUITE
from rpent.memory.note import MAX_NOTE_BYTES, Note, checked_name, read_note, task_of
from rpent.records.audit import read_audit
from rpent.records.recipe import read_recipe

_NOT_NOTES = (INDEX, "README.md")


@dataclass(frozen=True)
class SolvedRun:
    """A solved run's audit and recipe files."""

    audit: Path
    recipe: Path


class Memory:
    """A read-only view of a memory folder. The notes are read once, when first needed."""

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        if not self.root.is_dir():
            raise BadInput(
                f"--memory-dir {root} is not a folder. `rpent run --explore` makes a new memory."
            )

    @property
    def notes(self) -> list[Note]:
        """The published notes that can be read."""
        return [each for each in self._read if isinstance(each, Note)]

    def note_paths(self) -> list[Path]:
        """Every note's path, including RPent's oldest, which lie beside the index."""
        found = [path for folder in (".", GLOBAL, *SUITE) for path in self._files(folder, "*.md")]
        return [path for path in found if path.parent != self.root or path.name not in _NOT_NOTES]

    def conflicts(self, note_id: str | None = None) -> list[Path]:
        """Texts that disagreed with a note when they were merged."""
        pattern = f"{glob.escape(note_id) if note_id else '*'}__from_*.md"
        return [path for path in self._files(CONFLICTS, pattern) if self.holds(path)]

    def pairs(self, tag: str | None = None) -> list[SolvedRun]:
        """Every solved run, or those of one run's task, at any seed."""
        return [
            SolvedRun(audit, recipe)
            for audit in self._audits()
            if tag is None or task_of(audit.stem) == task_of(tag)
            if (recipe := recipe_beside(audit)) and self.holds(audit) and self.holds(recipe)
        ]

    def inbox(self, tag: str) -> Path:
        """The folder in which an exploration of the run `tag` writes its drafts."""
        return self.root / INBOXES[0] / checked_name("The cell", tag)

    def drafts(self, tag: str) -> list[Path]:
        folders = [f"{inbox}/{checked_name('The cell', tag)}" for inbox in INBOXES]
        return [path for folder in folders for path in self._files(folder, "*.md")]

    def folder(self, names: Sequence[str]) -> Path:
        """The one of these names that this memory uses, or else the first."""
        return self.root / next((name for name in names if (self.root / name).is_dir()), names[0])

    def holds(self, path: Path) -> bool:
        """Whether this path stays inside the memory once its links are resolved."""
        try:
            return path.resolve().is_relative_to(self.root)
        except (OSError, RuntimeError, ValueError):
            return False

    def check_holds(self, path: Path) -> Path:
        if not self.holds(path):
            raise BadInput(f"{path} leads out of the memory, {self.root}. Remove the link.")
        return path

    def problems(self) -> Iterator[str]:
        """Every problem with the published notes and solved runs."""
        yield from (str(each) for each in self._read if isinstance(each, BadInput))
        seen: dict[str, Path] = {}
        for note in self.notes:
            name, stated = note.path.stem, note.header and note.header.id
            if stated and stated != name:
                yield f"{note.path}: its id is {stated!r}. Make it the file's name, {name!r}."
            if (first := seen.setdefault(name.casefold(), note.path)) != note.path:
                yield f"{note.path}: {first} has the same id. Rename one."
        for audit in self._audits():
            try:
                read_audit(self.check_holds(audit))
                if (recipe := recipe_beside(audit)) is None:
                    raise BadInput(f"{audit}: its recipe, {audit.stem}_recipe.jsonl, is missing.")
                read_recipe(self.check_holds(recipe))
            except BadInput as error:
                yield str(error)

    def fingerprint(self) -> bytes:
        """Differs once any note or solved run does. It reads the files, since times can repeat."""
        digest = hashlib.blake2b()
        for name in (".", GLOBAL, *SUITE, CONFLICTS, *SOLVED):
            folder = os.path.realpath(self.root / name)
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    target = os.path.realpath(entry) if entry.is_symlink() else ""
                    digest.update(repr((entry.path, target, _content_mark(entry))).encode())
        return digest.digest()

    @cached_property
    def _read(self) -> list[Note | BadInput]:
        found: list[Note | BadInput] = []
        for path in self.note_paths():
            try:
                found.append(read_note(self.check_holds(path)))
            except BadInput as error:
                found.append(error)
        return found

    def _audits(self) -> list[Path]:
        return [path for folder in SOLVED for path in self._files(folder, "*.json")]

    def _files(self, folder: str, pattern: str) -> list[Path]:
        return sorted(p for p in (self.root / folder).glob(pattern) if not p.name.startswith("."))


def _content_mark(entry: os.DirEntry[str]) -> int | None:
    try:
        if not entry.name.endswith((".md", ".json")) or not entry.is_file():
            return None
        if (stat := entry.stat()).st_size > MAX_NOTE_BYTES:
            return stat.st_mtime_ns
        with open(entry, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs more than this
            return hash(file.read())
    except OSError:
        return None


def recipe_beside(audit: Path) -> Path | None:
    names = (f"{audit.stem}_recipe.jsonl", f"recipe_{audit.stem}.jsonl")
    return next((audit.with_name(name) for name in names if audit.with_name(name).is_file()), None)
