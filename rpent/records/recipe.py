"""Reads a recipe: one tool call a line, as `action` beside the tool's arguments."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.files.jsonfiles import check_version, read_lines
from rpent.records import FORMAT_VERSION

_REMARKS = {"comment", "_comment", "note", "_note", "format_version"}
# RPent's recorded recipes hold these arguments, which RPent itself ignores.
_STRAYS = {"segment": {"score_thresh"}, "release": {"steps"}}
# Some also number their lines with `step`. These tools of RPent's take no such argument.
_STEPLESS = {
    *("move_to", "move_pose", "rotate_wrist", "rotate_pitch", "set_gripper", "release"),
    *("pi0_pick", "pi0_doubled"),
}


@dataclass(frozen=True)
class RecipeCall:
    """One tool call of a recipe, and the number of its line."""

    line: int
    tool: str
    arguments: dict[str, Any]


def read_recipe(path: Path, takes: Mapping[str, Collection[str]] | None = None) -> list[RecipeCall]:
    """The calls after the last `reset`, which are the attempt that counted.

    `takes` has each tool's arguments, since one that a robot ignores may matter to another.
    """
    calls: list[RecipeCall] = []
    for number, entry in read_lines(path):
        check_version(entry, path, FORMAT_VERSION)
        if not entry.keys() - _REMARKS:
            continue
        action = entry.get("action")
        if not isinstance(action, str):
            raise BadInput(f'{path}, line {number}: needs "action", the name of a tool.')
        action = action.strip()
        if action == "reset":
            calls.clear()
        else:
            meant = {name: entry[name] for name in (takes or {}).get(action, ()) if name in entry}
            calls.append(RecipeCall(number, action, call_arguments(action, entry) | meant))
    return calls


def call_arguments(action: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    """A line's arguments, without comments and those that RPent ignores."""
    dropped = _REMARKS | _STRAYS.get(action, set()) | {"action"}
    if action in _STEPLESS:
        dropped |= {"step"}
    return {name: value for name, value in entry.items() if name not in dropped}
