"""What the page says of an exploration: its sessions, their attempts and what it kept."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rpent.records import HEADER, SESSIONS
from rpent.records.exploration import Exploration
from rpent_apps.viewer.content import Link
from rpent_apps.viewer.content.run import origin


def summary(exploration: Exploration, title: str | None) -> dict[str, Any]:
    """The exploration's entry in the list of runs. The `title` is its first session's."""
    overview = exploration.overview
    ending = overview["ending"] or "unfinished"
    return {**origin(overview), "title": title or overview["tag"], "ending": ending}


def details(
    exploration: Exploration, link: Link, picture: Callable[[Path, int], str | None]
) -> dict[str, Any]:
    """`picture` gives the address of the scene camera's image, for a session's folder and a step.

    The overview is written only now and then, so it may lack the session that is running.
    """
    folder, overview = exploration.folder, exploration.overview
    told = {folder / session["folder"]: session for session in overview["sessions"]}

    def session(number: int, part: Path) -> dict[str, Any]:
        known, name = told.get(part, {}), link(part)
        attempts = [
            each | {"image": picture(part, each["attempt_end_step"])}
            for each in known.get("attempts", [])
            if (part / HEADER).is_file()
        ]
        return {**known, "attempts": attempts, "session": number, "id": name}

    parts = sorted(folder.glob(f"{SESSIONS}/session_*"))
    return {
        **{key: overview.get(key) for key in ("error", "not_merged", "merge", "plan")},
        "folder": folder.name,
        "label": folder.name,
        "sessions": [session(number, part) for number, part in enumerate(parts, 1)],
    }
