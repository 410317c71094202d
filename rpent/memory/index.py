"""`MEMORY.md`: one line for each note."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from rpent.files.jsonfiles import read_text
from rpent.memory import FORMAT_VERSION, INDEX, MERGED
from rpent.memory.change import Transaction, changing
from rpent.memory.note import Note

_MARK = "<!-- Written by `rpent memory build-index`."
_MAX_WORDS_CHARS = 300


def build_index(root: Path) -> Path:
    with changing(root) as change:
        return add_index(change, change.memory.notes)


def add_index(change: Transaction, notes: Iterable[Note]) -> Path:
    """Write the index. One that we did not write may be a person's, so a copy is kept."""
    root = change.memory.root
    path = change.memory.check_holds(root / INDEX)
    if path.is_file() and _MARK not in (old := read_text(path)):
        change.keep(root / MERGED / INDEX, old)
    lines = ["# Memory", "", f"{_MARK} format_version: {FORMAT_VERSION} -->"]
    ordered = sorted(notes, key=lambda note: note.path)
    for scope in ("global", "suite"):
        entries = [index_line(note, root) for note in ordered if note.scope == scope]
        lines += ["", f"## {scope.title()}", "", *(entries or ["None yet."])]
    change.write(path, "\n".join(lines) + "\n")
    return path


def index_line(note: Note, root: Path) -> str:
    title = note.title[:_MAX_WORDS_CHARS].replace("[", "(").replace("]", ")")
    link = "".join(c if c.isalnum() else quote(c) for c in note.path.relative_to(root).as_posix())
    confidence = f" ({note.header.confidence})" if note.header else ""
    when = f": {note.applies_when[:_MAX_WORDS_CHARS]}" if note.applies_when else ""
    return f"- [{title}]({link}){confidence}{when}"
