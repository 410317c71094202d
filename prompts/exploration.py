"""The prompt of an exploration's session, with the handover from the sessions before it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from prompts import task_prompt, with_memory
from rpent.episode.episode import Episode
from rpent.errors import BadInput
from rpent.files.jsonfiles import read_text
from rpent.memory import WIP
from rpent.memory.briefing import fitted
from rpent.memory.folder import Memory
from rpent.records.run import Run

SECTIONS = Path(__file__).with_name("exploring")
_HISTORY_CHARS, _NOTES_CHARS, _REMARK_CHARS = 8000, 8000, 1500
_CUT = "\n[Cut short. read_text_file gives the rest.]"


def session_prompt(episode: Episode, sessions: int) -> str:
    """The prompt of one session. The robot must have started, since it quotes the instruction."""
    assert episode.attempts is not None and episode.memory_dir is not None
    session, spec, memory = episode.attempts.session, episode.spec, Memory(episode.memory_dir)
    most, inbox = session.max_attempts, memory.inbox(episode.run.tag)
    fields = {
        "session": session.number,
        "sessions": sessions,
        "attempts": f"up to {most} attempt{'s' * (most > 1)}" if most else "no limit on attempts",
        "task_language": episode.info.task_language,
        "task_front_matter": _task_front_matter(episode),
        "inbox": inbox,
    }
    kind = SECTIONS / ("assisted" if spec.judged_by_operator else "simulated")
    text = task_prompt(episode, fields, SECTIONS, kind)
    text = with_memory(text, episode.memory_dir, episode.run.tag)
    earlier = session.exploration.overview["sessions"][: session.number - 1]
    history = "\n".join(line for each in reversed(earlier) for line in _account(each))
    drafts = ", ".join(path.name for path in memory.drafts(episode.run.tag))
    handover = [
        fitted(history, _HISTORY_CHARS, _CUT),
        fitted("\n\n".join(_working_notes(inbox)), _NOTES_CHARS, _CUT),
        drafts and f"Drafts in the inbox, which you may rewrite: {drafts}",
    ]
    return "\n\n".join([text, "# Handover", *filter(None, handover)]) if any(handover) else text


def _task_front_matter(episode: Episode) -> str:
    run, spec = Run(episode.run.folder), episode.spec
    known = {**run.task, **(spec.audit_fields(run) if spec.audit_fields else {})}
    fields = {
        "suite": known.get("family") or known.get("suite") or spec.name,
        "regime": known.get("regime") or "standard",
        "task_id": known.get("task_id", known.get("task", 0)),
        "task_language": episode.info.task_language,
    }
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    return "\n".join(["---", "scope: suite", *lines, "---"])


def _account(session: Mapping[str, Any]) -> Iterator[str]:
    """An earlier session from the server's records, in case its agent wrote no notes."""
    summary = (session["claim"] or {}).get("summary") or session["error"] or "It left no summary."
    yield f"Session {session['session']} did not solve the task. {summary[:_REMARK_CHARS]}"
    for attempt in session["attempts"]:
        line = f"- Attempt {attempt['attempt']}, recorded in {attempt.get('evidence')}."
        if attempt["outcome"] == "reset":
            line += f" Given up: {str(attempt['reason'])[:_REMARK_CHARS]}"
        if verdict := attempt["operator_verdict"]:
            line += f" The operator said {verdict}. {attempt['operator_notes']}"
        yield line.rstrip()


def _working_notes(inbox: Path) -> Iterator[str]:
    """The agent's working notes, newest first."""
    paths = [path for path in (inbox / WIP).rglob("*") if path.is_file() and not path.is_symlink()]
    for path in sorted(paths, key=lambda each: -each.stat().st_mtime):
        with contextlib.suppress(BadInput):
            yield f"## Working notes in {path.relative_to(inbox)}\n{read_text(path).strip()}"
