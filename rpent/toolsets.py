"""Which tools and arguments a server lists, and in what form. The gate still accepts them all."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from rpent.arguments import GRIP_WORDS

Toolset = Literal["essential", "all"]

ESSENTIAL: Mapping[str, tuple[str, ...]] = {
    "view_env_state": (),
    "view_scene": (),
    "pick": ("side", "depth", "lift", "clearance"),
    "place": ("approach", "finger_axis", "entry", "clearance"),
    "open_part": (),
    "close_part": (),
    "turn_knob": (),
    "handoff": (),
    "move_to": ("tol", "step_clip", "yaw_step_clip", "max_steps", "max_force", "action_scale"),
    "request_operator_verdict": (),
    "stop": (),
    "finish": (),
    "set_gripper": ("steps",),
}
"""The task-level tools, each with the low-level arguments that `--toolset essential` hides.

If a robot has more than `MAX_ESSENTIAL` of these tools, the last ones are not listed.
"""
MAX_ESSENTIAL = 12
MEMORY_TOOLS = ("search_memory", "read_text_file", "list_dir", "write_text_file")


def without_unions(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema with one type for each argument, as Gemini requires: a union's first."""
    entry = dict(schema)
    if "anyOf" in entry:
        entry = entry.pop("anyOf")[0] | entry
        if entry.get("enum") == list(GRIP_WORDS):
            entry = _grip_in_words(entry)
    if "items" in entry:
        entry["items"] = without_unions(entry["items"])
    if "properties" in entry:
        entry["properties"] = {k: without_unions(v) for k, v in entry["properties"].items()}
    return entry


def _grip_in_words(entry: dict[str, Any]) -> dict[str, Any]:
    """Describe a grip by its words only: some clients refuse a number that the schema lacks."""
    text = entry.get("description", "")
    for word, number in GRIP_WORDS.items():
        text = text.replace(f"{number} or '{word}'", f"'{word}'")
        text = text.replace(f"Default: {number}.", f"Default: {word}.")
        if entry.get("default") == number:
            entry["default"] = word
    return entry | {"description": text}
