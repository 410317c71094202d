"""The tool that searches a memory."""

import contextlib
import functools
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rpent.arguments import Count, between
from rpent.episode.context import Context
from rpent.errors import BadInput
from rpent.memory.briefing import briefing, fitted
from rpent.memory.folder import Memory
from rpent.memory.note import note_text, split_note
from rpent.records.audit import read_audit
from rpent.tool import tool

_RESULT_CHARS = 24_000
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_ENDING = re.compile(r"(?<=...)(e?s|e?d|ing|e)$")
_AUDIT_KEYS = ("perturbed_task_language", "task_language", "strategy_notes")


@tool(needs_robot=False)
def search_memory(
    context: Context,
    query: Annotated[str, Field(max_length=500)] = "",
    limit: Annotated[Count, between(1, 20)] = 5,
) -> dict[str, Any]:
    """Search what earlier runs have learnt: notes, texts that dispute them, and solved runs.

    Args:
        query: A few words, like "bowl rim grasp". Leave it out for this task's notes and the index.
        limit: The most matches to return.
    """
    episode = context.episode
    if episode.memory_dir is None:
        raise BadInput("This run has no memory. It would need --memory-dir.")
    memory = Memory(episode.memory_dir)
    memory, index = _indexed(memory.root, memory.fingerprint())
    if not query.strip():
        return {"memory_dir": memory.root, "text": briefing(memory, episode.run.tag, _RESULT_CHARS)}
    found = index.ranked(query)
    room, ending = _RESULT_CHARS // limit, "\n[Cut short. read_text_file gives it whole.]"
    matches = [entry | {"text": fitted(entry["text"], room, ending)} for entry in found[:limit]]
    return {"count": len(found), "matches": matches}


class _WordIndex:
    """Entries, with how often each uses each word."""

    def __init__(self, entries: list[dict[str, Any]]) -> None:
        self._entries = entries
        self._counts = [
            Counter(
                _words(f"{entry['title']} {entry.get('applies_when', '')}") * 3
                + _words(f"{entry['path'].stem} {entry['text']}")
            )
            for entry in entries
        ]

    def ranked(self, query: str) -> list[dict[str, Any]]:
        entries, counts = self._entries, self._counts
        scores = [0.0] * len(entries)
        for word in set(_words(query)):
            having = [index for index, count in enumerate(counts) if word in count]
            for index in having:
                often = counts[index][word]
                scores[index] += math.log(1 + len(entries) / len(having)) * often / (often + 1.5)
        order = sorted(range(len(entries)), key=lambda index: -scores[index])
        return [entries[index] for index in order if scores[index]]


def ranked(entries: list[dict[str, Any]], query: str) -> list[dict[str, Any]]:
    """The entries that have any of the words, best first. Rare words and titles weigh more."""
    return _WordIndex(entries).ranked(query)


@functools.lru_cache(maxsize=1)
def _indexed(root: Path, fingerprint: bytes) -> tuple[Memory, _WordIndex]:
    """A memory is parsed again only when its fingerprint changes."""
    memory = Memory(root)
    return memory, _WordIndex(list(_entries(memory)))


def _words(text: str) -> list[str]:
    return [_ENDING.sub("", word) for word in _WORD.findall(text.lower())]


def _entries(memory: Memory) -> Iterator[dict[str, Any]]:
    for note in memory.notes:
        confidence = note.header and note.header.confidence
        about = {"applies_when": note.applies_when, "confidence": confidence}
        yield _entry(note.path, note.scope, note.title, note.body) | about
    for path in memory.conflicts():
        with contextlib.suppress(BadInput):
            title = path.stem.replace("__from_", ", as put by ")
            yield _entry(path, "conflict", title, split_note(path, note_text(path))[1])
    for pair in memory.pairs():
        with contextlib.suppress(BadInput):
            audit = read_audit(pair.audit)
            text = "\n".join(str(audit[key]) for key in _AUDIT_KEYS if audit.get(key))
            yield _entry(pair.audit, "solved run", pair.audit.stem, text) | {"recipe": pair.recipe}


def _entry(path: Path, kind: str, title: str, text: str) -> dict[str, Any]:
    return {"path": path, "kind": kind, "title": title, "text": text}
