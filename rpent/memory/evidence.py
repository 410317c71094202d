"""How a run's draft adds to a note's evidence, and the confidence that follows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from rpent.errors import BadInput
from rpent.memory.note import (
    Confidence,
    Evidence,
    Note,
    checked_name,
    given,
    make_note,
    split_note,
    task_of,
)

LEVELS: tuple[Confidence, ...] = get_args(Confidence)


@dataclass(frozen=True)
class Measured:
    """A run's outcome as the server recorded it, which overrides what its draft claims."""

    solved: bool
    seed: int | None
    attempts: int

    def evidence(self) -> dict[str, Any]:
        seeds = [] if self.seed is None else [self.seed]
        solved, failed = (seeds, []) if self.solved else ([], seeds)
        return {"attempts": self.attempts, "solved_seeds": solved, "failed_seeds": failed}


@dataclass(frozen=True)
class Draft:
    """A note that a run proposes, with that run's evidence for it."""

    note: Note
    evidence: Evidence
    contradicts: bool
    """Whether it contradicts the published note of the same name."""


def parse_draft(path: Path, text: str, tag: str, measured: Measured | None = None) -> Draft:
    """Parse a draft. If it states no evidence, the run `tag` is its evidence."""
    fields, body = split_note(path, text)
    stated = fields.get("evidence", {})
    if isinstance(stated, dict):
        stated = given(stated)
        stated = stated | {"cells": stated.get("cells") or [tag]}
        stated |= measured.evidence() if measured and fields.get("scope") != "global" else {}
    note = make_note(path, {**fields, "confidence": LEVELS[0], "evidence": stated}, body)
    assert note.header is not None
    checked_name(f"{path}: the id", note.id)
    if not body:
        raise BadInput(f"{path}: there is no text under the front matter.")
    evidence = note.header.evidence
    contradicts = tag in evidence.contradicted_by
    cells = [cell for cell in evidence.cells if cell != tag] + [tag] * (not contradicts)
    return Draft(note, evidence.model_copy(update={"cells": cells}), contradicts)


def united(old: Evidence, new: Evidence) -> Evidence:
    """Combine two sets of evidence. A run's tag counts once, however often it is merged."""
    known = set(new.cells) <= set(old.cells)
    solved = sorted({*old.solved_seeds, *new.solved_seeds})
    return Evidence(
        cells=sorted({*old.cells, *new.cells}),
        attempts=max(old.attempts, new.attempts) if known else old.attempts + new.attempts,
        solved_seeds=solved,
        failed_seeds=sorted({*old.failed_seeds, *new.failed_seeds} - set(solved)),
        contradicted_by=sorted({*old.contradicted_by, *new.contradicted_by}),
    )


def confidence_of(evidence: Evidence, before: Confidence = LEVELS[0]) -> Confidence:
    """A note's confidence. Support raises it; a contradiction or mostly failing costs a level."""
    cells = set(evidence.cells) - set(evidence.contradicted_by)
    level = (len(cells) >= 2) + (len(cells) >= 3 and len(set(map(task_of, cells))) >= 2)
    against = len(evidence.contradicted_by)
    against += len(evidence.failed_seeds) > len(evidence.solved_seeds)
    return LEVELS[max(0, level - against) if against else max(level, LEVELS.index(before))]


def with_evidence(
    fields: Mapping[str, Any], evidence: Evidence, before: Confidence = LEVELS[0]
) -> dict[str, Any]:
    """Front matter that has this evidence, its confidence, and every other key as it was."""
    others = {k: v for k, v in fields["evidence"].items() if k not in Evidence.model_fields}
    stated = evidence.model_dump(exclude_defaults=True) | others
    return {**fields, "confidence": confidence_of(evidence, before), "evidence": stated}
