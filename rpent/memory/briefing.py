"""The summary of a memory in an agent's prompt: its task's notes, then the index."""

from __future__ import annotations

from pathlib import Path

from rpent.errors import BadInput
from rpent.files.jsonfiles import read_text
from rpent.memory.folder import Memory
from rpent.memory.index import index_line
from rpent.memory.note import Note

_MAX_PAIRS = 5
_CUT = "\n[Cut short. search_memory finds the rest.]"


def briefing(memory: Memory, tag: str, room: int) -> str:
    """The summary, in at most `room` characters. If both parts are long, notes get two thirds."""
    own = [note for note in memory.notes if note.is_about(tag)]
    others = sorted((n for n in memory.notes if n not in own), key=lambda note: note.scope)
    notes = "\n\n".join([*(_whole(note, memory) for note in own), *_solved(memory, tag)])
    index = "\n".join(index_line(note, memory.root) for note in others)
    notes, index = notes and f"## This task\n{notes}", index and f"## Index\n{index}"
    notes = fitted(notes, max(2 * room // 3, room - len(index) - 2))
    text = "\n\n".join(filter(None, [notes, fitted(index, room - len(notes) - 2)]))
    return text if own or others or notes else fitted("It holds nothing yet.", room)


def fitted(text: str, room: int, ending: str = _CUT) -> str:
    """`text`, cut short if it is longer than `room`."""
    if len(text) <= room:
        return text
    start = text[: max(0, room - len(ending))]
    start = start.rpartition("\n")[0] if "\n" in start[-200:] else start
    return start + ending if start else ""


def _whole(note: Note, memory: Memory) -> str:
    about = [_name(note.path, memory)]
    if note.header is not None:
        evidence = note.header.evidence
        seeds = {"solved": evidence.solved_seeds, "failed": evidence.failed_seeds}
        about.append(note.header.confidence)
        about += [f"{outcome} at seeds {each}" for outcome, each in seeds.items() if each]
    others = [_name(path, memory) for path in memory.conflicts(note.path.stem)]
    disputed = f"\nOther runs put it differently: {', '.join(others)}" if others else ""
    return f"From {'; '.join(about)}:\n{note.body}{disputed}"


def _solved(memory: Memory, tag: str) -> list[str]:
    """One solved run's recipe, of this seed if there is one, and the names of a few more."""
    pairs = sorted(memory.pairs(tag), key=lambda pair: pair.audit.stem != tag)
    try:
        calls = read_text(pairs[0].recipe).strip() if pairs else ""
    except BadInput:
        return []
    names = [_name(pair.recipe, memory) for pair in pairs[:_MAX_PAIRS]]
    more = [f"Also solved: {', '.join(names[1:])}"] if names[1:] else []
    return [f"The calls that solved it once, {names[0]}:\n{calls}", *more] if calls else []


def _name(path: Path, memory: Memory) -> str:
    return path.relative_to(memory.root).as_posix()
