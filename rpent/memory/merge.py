"""Publishes one run's drafts, and its audit and recipe if it was solved."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.files.jsonfiles import read_text
from rpent.memory import CONFLICTS, GLOBAL, MERGED, SOLVED, SUITE, WIP
from rpent.memory.change import Transaction, changing
from rpent.memory.evidence import Draft, Measured, parse_draft, united, with_evidence
from rpent.memory.folder import Memory, SolvedRun
from rpent.memory.index import add_index
from rpent.memory.note import checked_name, format_note, make_note, note_text
from rpent.records.audit import read_audit
from rpent.records.recipe import read_recipe


@dataclass
class Merged:
    """What a merge did. Paths are relative to the memory."""

    cell: str
    new: dict[str, list[str]] = field(default_factory=lambda: {"global": [], "suite": []})
    task: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """For each draft that stays in the inbox, the reason."""

    def report(self) -> dict[str, Any]:
        """The same as a dict, under RPent's keys."""
        rest = {name: value for name, value in vars(self).items() if name not in ("cell", "new")}
        return {"cell": self.cell, **self.new, **rest}


def merge(
    root: Path, tag: str, pair: SolvedRun | None = None, measured: Measured | None = None
) -> Merged:
    with changing(root) as change:
        merger = _Merger(change, tag)
        for path in change.memory.drafts(tag):
            merger.add_draft(path, measured)
        if pair is not None:
            merger.add_pair(pair)
        add_index(change, merger.notes.values())
        return merger.done


def check_draft(memory: Memory, path: Path, text: str, tag: str) -> None:
    """Refuse a draft that a merge would skip, or that claims evidence from beyond this run."""
    if path.parent != memory.inbox(tag).resolve() or path.suffix != ".md":
        raise BadInput(f"A draft is a .md file in the inbox itself. Other notes go in {WIP}/.")
    checked_name("The file", path.name)
    draft = parse_draft(path, text.lstrip("\ufeff").replace("\r\n", "\n"), tag)
    old = next(
        (n for n in memory.notes if n.path.stem.casefold() == draft.note.id.casefold()), None
    )
    if old is None and draft.contradicts:
        raise BadInput(f"{path}: there is no note {draft.note.id} for it to contradict.")
    for key in ("cells", "contradicted_by"):
        known = getattr(old.header.evidence, key) if old and old.header else []
        if others := sorted(set(getattr(draft.evidence, key)) - {tag, *known}):
            raise BadInput(f"{path}: evidence.{key} names {others[0]}. This run is only {tag}.")


class _Merger:
    def __init__(self, change: Transaction, tag: str) -> None:
        self._change, self._memory, self._tag = change, change.memory, tag
        # Some file systems ignore case.
        self._paths = {path.stem.casefold(): path for path in self._memory.note_paths()}
        self.notes = {note.path: note for note in self._memory.notes}
        self.done = Merged(tag)

    def add_draft(self, path: Path, measured: Measured | None) -> None:
        try:
            text = note_text(self._memory.check_holds(path))
            draft = parse_draft(path, text, self._tag, measured)
            known = self._paths.get(draft.note.id.casefold())
            if known is None and draft.contradicts:
                raise BadInput(f"{path}: there is no note {draft.note.id} for it to contradict.")
        except BadInput as error:
            self.done.skipped.append(str(error))
            return
        if known is None:
            self._add_new(draft)
        else:
            self._add_known(draft, known, text)
        self._change.move(path, self._memory.root / MERGED / self._tag)

    def add_pair(self, pair: SolvedRun) -> None:
        """Add a solved run, unless its tag has one. The audit goes last, to mark it complete."""
        read_audit(pair.audit)
        read_recipe(pair.recipe)
        if any(known.audit.stem == self._tag for known in self._memory.pairs(self._tag)):
            return
        folder = self._memory.folder(SOLVED)
        for source, suffix in ((pair.recipe, "_recipe.jsonl"), (pair.audit, ".json")):
            path = folder / f"{self._tag}{suffix}"
            if path.is_file():
                self._change.move(path, self._memory.root / MERGED / self._tag)
            self._change.write(path, read_text(source))
            self.done.task.append(self._name(path))

    def _add_new(self, draft: Draft) -> None:
        note = draft.note
        folder = self._memory.folder(SUITE if note.scope == "suite" else [GLOBAL])
        path = self._paths[note.id.casefold()] = folder / f"{note.id}.md"
        self._publish(
            path, with_evidence({**note.fields, "id": note.id}, draft.evidence), note.body
        )
        self.done.new[note.scope].append(self._name(path))

    def _add_known(self, draft: Draft, path: Path, text: str) -> None:
        """Add a draft's evidence to the published note of its name, whose text is kept."""
        old = self.notes.get(path)
        if old and old.header and old.scope == draft.note.scope:
            evidence = united(old.header.evidence, draft.evidence)
            self._publish(
                path, with_evidence(old.fields, evidence, old.header.confidence), old.body
            )
            self.done.evidence.append(self._name(path))
        if old is None or old.body.split() != draft.note.body.split():
            conflict = self._memory.root / CONFLICTS / f"{path.stem}__from_{self._tag}.md"
            self.done.conflicts.append(self._name(self._change.keep(conflict, text)))

    def _publish(self, path: Path, fields: dict[str, Any], body: str) -> None:
        self._change.write(path, format_note(fields, body))
        self.notes[path] = make_note(path, fields, body)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._memory.root).as_posix()
