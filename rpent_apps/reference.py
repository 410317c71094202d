"""Writes each robot's tool reference from the code: `python -m rpent_apps.reference docs`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpent.registry import load_robot, robot_names


def tool_reference(robot: str) -> str:
    toolkit = load_robot(robot).get_toolkit()
    lines = [
        f"# Tools of `{robot}`",
        "",
        "`make docs` writes this page from the tools' docstrings. [Using the tools](../tools.md) "
        "explains what they share.",
    ]
    for contract in toolkit.by_contract:
        listing = f"rpent tools --robot {robot} --contract {contract}"
        lines += ["", f"Under the `{contract}` contract they differ: see `{listing}`."]
    for tool in toolkit:
        schema = toolkit.schema(tool)
        moves = " (moves the robot)" * (tool.effect == "moves")
        lines += ["", f"## `{tool.name}`{moves}", "", tool.description]
        if schema["properties"]:
            lines += ["", "| Argument | Type | Meaning |", "|---|---|---|"]
        for name, entry in schema["properties"].items():
            required = " (required)" * (name in schema["required"])
            lines.append(f"| `{name}`{required} | {_type(entry)} | {entry['description']} |")
    return "\n".join(lines) + "\n"


def _type(entry: Mapping[str, Any]) -> str:
    if "anyOf" in entry:
        return ", or ".join(_type(option) for option in entry["anyOf"])
    if "enum" in entry:
        return ", ".join(f"`{choice}`" for choice in entry["enum"])
    if entry.get("type") == "array":
        return f"{entry.get('minItems', 'list of')} {_type(entry['items'])}s"
    return str(entry.get("type", "object"))


if __name__ == "__main__":
    folder = Path(sys.argv[1], "reference")
    folder.mkdir(exist_ok=True)
    for name in robot_names():
        (folder / f"{name}.md").write_text(tool_reference(name), encoding="utf-8")
