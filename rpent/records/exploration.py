"""An exploration's folder: a run folder for each session, and an overview made from their logs."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.files.jsonfiles import check_version, read_json, write_json
from rpent.records import ATTEMPTS, EXPLORATION, FORMAT_VERSION, HEADER, SESSIONS
from rpent.records.run import Attempt, Run
from rpent.records.writer import claim_folder


class Exploration:
    """The folder of one exploration, which holds its sessions' runs and their overview."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.overview = read_json(folder / EXPLORATION)
        check_version(self.overview, folder / EXPLORATION, FORMAT_VERSION)
        self._lock = threading.Lock()

    @classmethod
    def create(cls, folder: Path | None, tag: str, header: Mapping[str, Any]) -> Exploration:
        """Claim `folder`, or a new one under `logs/`."""
        undecided = {"success": False, "ending": None, "error": None}
        return cls(claim_folder(folder, tag, EXPLORATION, {**header, **undecided, "sessions": []}))

    def session_folder(self, number: int) -> Path:
        return self.folder / SESSIONS / f"session_{number:03d}"

    def sessions(self) -> list[Run]:
        headers = sorted((self.folder / SESSIONS).glob(f"session_*/{HEADER}"))
        return [Run(header.parent) for header in headers]

    def refresh(self, **fields: Any) -> None:
        """Update the overview with these fields, and save each failed attempt's evidence."""
        with self._lock:
            self.overview |= {**fields, "sessions": list(map(self._session, self.sessions()))}
            write_json(self.folder / EXPLORATION, self.overview)

    def _session(self, run: Run) -> dict[str, Any]:
        return {
            "session": run.header["exploration"]["session"],
            "folder": run.folder.relative_to(self.folder),
            "success": run.success,
            "claim": run.claim,
            "ending": run.last("planner").get("ending"),
            "error": run.problem,
            "attempts": [self._attempt(run, attempt) for attempt in run.attempts],
        }

    def _attempt(self, run: Run, attempt: Attempt) -> dict[str, Any]:
        marks = {
            "attempt": attempt.number,
            "attempt_start_step": attempt.start,
            "attempt_end_step": attempt.steps[-1]["step"],
            **_ending(run, attempt),
        }
        if marks["outcome"] in ("solved", "open"):
            return marks
        name = f"{ATTEMPTS}/{run.folder.name}_attempt_{attempt.number:02d}.json"
        images = run.images(attempt.steps[-1]["step"])
        keys = ("step", "command", "result")
        evidence = {
            "calls": [{key: s[key] for key in keys} for s in attempt.steps[1:] if s["command"]],
            "final_state": attempt.steps[-1]["state"],
            "final_images": {name: path.relative_to(self.folder) for name, path in images.items()},
        }
        write_json(self.folder / name, {"format_version": FORMAT_VERSION, **marks, **evidence})
        return marks | {"evidence": name}


def is_exploration(folder: Path) -> bool:
    return (folder / EXPLORATION).is_file() and not (folder / HEADER).exists()


def deciding_run(folder: Path) -> Run:
    """The run in a folder. For an exploration it is the last session, which has any success."""
    if not is_exploration(folder):
        return Run(folder)
    if not (sessions := Exploration(folder).sessions()):
        raise BadInput(f"The exploration in {folder} ended before its first session.")
    return sessions[-1]


def _ending(run: Run, attempt: Attempt) -> dict[str, Any]:
    verdict = {event["attempt"]: event for event in run.verdicts}.get(attempt.number, {})
    if attempt.reset is not None:
        outcome, reason = "reset", attempt.reset.get("reason")
    elif run.success or run.last("outcome"):
        outcome = "solved" if run.success else "unsolved"
        reason = run.claim["summary"] if run.claim else run.problem
    else:
        outcome, reason = "open", None
    return {
        "outcome": outcome,
        "reason": reason,
        "operator_verdict": verdict.get("verdict"),
        "operator_notes": verdict.get("notes"),
    }
