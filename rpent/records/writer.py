"""Writes a run folder as the episode happens. Every line is on disk when its call returns."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.files.jsonfiles import append_line, dumps
from rpent.records import (
    ACTIONS,
    EVENTS,
    EXPLORATION,
    FORMAT_VERSION,
    FRAMES,
    GROUND_TRUTH,
    HEADER,
    REPORT,
    STEPS,
    VIDEO,
)
from rpent.rpc.directory import state_dir
from rpent.version import __version__

_RUN_FILES = (HEADER, STEPS, EVENTS, ACTIONS, FRAMES, REPORT, VIDEO, "states.json", "results.jsonl")

log = logging.getLogger(__name__)


class RunWriter:
    """Appends one episode's events, steps and actions to its run folder."""

    def __init__(self, folder: Path | None, tag: str, header: Mapping[str, Any]) -> None:
        """Claim `folder`, or a new one under `logs/`. A folder that holds a run is refused."""
        self.folder = claim_folder(folder, tag, HEADER, header)
        self.tag = tag
        self.action_count = 0
        self._lock = threading.Lock()

    def event(self, event: str, **fields: Any) -> None:
        line = {"format_version": FORMAT_VERSION, "event": event, "time": round(time.time(), 3)}
        with self._lock:
            append_line(self.folder / EVENTS, line | fields)

    def step(self, record: Mapping[str, Any]) -> None:
        append_line(self.folder / STEPS, {"format_version": FORMAT_VERSION, **record})

    def action(self, action: Sequence[float]) -> None:
        """Log a native action with every digit, so that replaying it gives the same physics."""
        append_line(self.folder / ACTIONS, {"format_version": FORMAT_VERSION, "action": action})
        self.action_count += 1


def claim_folder(folder: Path | None, tag: str, name: str, header: Mapping[str, Any]) -> Path:
    """Claim a run folder, by being the first to write the header file `name` in it."""
    folder = (folder or _fresh_folder(tag)).expanduser().absolute()
    started = datetime.now(UTC).isoformat(timespec="seconds")
    own = {"format_version": FORMAT_VERSION, "rpent": __version__, "started": started}
    used = BadInput(f"{folder} already holds a run. Give another --output-dir.")
    try:
        views = (f"{tag}.json", f"{tag}_recipe.jsonl", f"transcript_{tag}.json")
        if any(
            (folder / each).exists() for each in (*_RUN_FILES, GROUND_TRUTH, EXPLORATION, *views)
        ):
            raise used
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(dumps({**own, "tag": tag, **header}, indent=2) + "\n")
    except OSError as error:
        if isinstance(error, FileExistsError) and folder.is_dir():
            raise used from error
        raise BadInput(f"Cannot use {folder} for the run: {error.strerror}.") from error
    return folder


def _fresh_folder(tag: str) -> Path:
    """A new folder under `logs/`. Some clients start a server where nothing can be written."""
    name = f"{datetime.now():%Y%m%d-%H%M%S}_{tag}"
    try:
        return _numbered_folder(Path("logs", name))
    except OSError as error:
        logs = state_dir() / "logs"
        log.warning("Cannot write logs/ here (%s), so runs go to %s", error.strerror, logs)
    try:
        return _numbered_folder(logs / name)
    except OSError:
        return logs / name


def _numbered_folder(base: Path) -> Path:
    base.parent.mkdir(parents=True, exist_ok=True)
    for count in range(1, 1000):
        folder = base if count == 1 else base.with_name(f"{base.name}_{count}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            return folder
    return base
