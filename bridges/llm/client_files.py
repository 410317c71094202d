"""Adds the server to a user's own Claude Code or Codex, and keeps the rest of their files."""

from __future__ import annotations

import contextlib
import json
import math
import shutil
import tomllib
from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from bridges.llm.codex_settings import SERVER_OPTIONS
from bridges.llm.flags import TOOL_TIMEOUT_S
from mcp_servers import SERVER_NAME
from rpent.errors import BadInput
from rpent.files import bounded_json
from rpent.files.jsonfiles import json_mistake, read_config_text, read_text
from rpent.files.tomlfiles import parse_toml

Files = dict[Path, str]
"""The new text of each file. All are worked out before any is written."""

_SKILL_MARK = "<!-- `rpent connect` rewrites this file. Remove this line to keep your edits. -->"
# Without all three, Claude Code waits 2 s for a server and then starts without its tools.
_CLAUDE_WAITS = {
    "MCP_CONNECTION_NONBLOCKING": "0",
    "MCP_CONNECT_TIMEOUT_MS": "120000",
    "MCP_TIMEOUT": "120000",
}
# The variables that Codex is to pass to the server. It passes almost none unless they are listed.
_CODEX_PASSES = (
    "CUDA_VISIBLE_DEVICES DISPLAY LD_LIBRARY_PATH LIBERO_CONFIG_PATH MUJOCO_GL PYTHONPATH "
    "RPENT_SERVICE_TOKEN RPENT_STATE_DIR XDG_STATE_HOME"
)
_OF_HTTP_ENTRIES = ("type", "url", "headers", "http_headers", "bearer_token_env_var")


def claude_files(config: Path, command: Sequence[str], skill: str, *, approve: bool) -> Files:
    """The files that add the server to a project's .mcp.json. `approve` pre-approves its tools."""
    servers = _read_json(config)
    entry = _server_entry(_member(servers, "mcpServers", {}, config), command, config)
    entry.update(alwaysLoad=True, timeout=TOOL_TIMEOUT_S * 1000)
    path = config.parent / ".claude" / "settings.local.json"
    settings = _read_json(path)
    for name, value in _CLAUDE_WAITS.items():
        _member(settings, "env", {}, path).setdefault(name, value)
    _include(_member(settings, "enabledMcpjsonServers", [], path), SERVER_NAME)
    allowed = _member(_member(settings, "permissions", {}, path), "allow", [], path)
    rule = f"mcp__{SERVER_NAME}"
    if approve:
        _include(allowed, rule)
    elif rule in allowed:
        allowed.remove(rule)
    files = {config: _json_text(servers), path: _json_text(settings)}
    return files | _skill_file(path.parent, skill)


def codex_files(config: Path, command: Sequence[str], skill: str, *, approve: bool) -> Files:
    """The files that add the server to Codex's config.toml, keeping its comments and layout."""
    text = read_config_text(config) if config.exists() else ""
    try:
        before = parse_toml(text, config)
    except BadInput as error:
        raise BadInput(f"{error} Nothing was changed.") from error
    # Among dotted keys, tomlkit would put a new table above keys that then fall into it.
    with contextlib.suppress(BadInput):
        parse_toml(appended := f"{text.rstrip()}\n\n[mcp_servers.{SERVER_NAME}]\n".lstrip(), config)
        text = appended
    with contextlib.suppress(TOMLKitError, tomllib.TOMLDecodeError):
        document = _with_codex_entry(tomlkit.parse(text), config, command, approve)
        after = tomllib.loads(merged := tomlkit.dumps(document))
        if after == document.unwrap() and _not_ours(after) == _not_ours(before):
            return {config: merged} | _skill_file(config.parent, skill)
    raise BadInput(f"{config} cannot be edited safely. Give each server a [table] of its own.")


def skill_text(robot: str, prompt: str) -> str:
    about = f"Drive the {robot} robot with the rpent tools. Use it for any task with that robot."
    return f"---\nname: {SERVER_NAME}\ndescription: {about}\n---\n{_SKILL_MARK}\n\n{prompt}\n"


def save(path: Path, text: str) -> None:
    """Replace a file atomically, keeping its permissions and any symlink to it."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        if draft.is_file():
            draft.unlink()
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error


def _with_codex_entry(document: Any, config: Path, command: Sequence[str], approve: bool) -> Any:
    entry = _server_entry(_member(document, "mcp_servers", {}, config), command, config)
    entry.update(SERVER_OPTIONS, tool_timeout_sec=TOOL_TIMEOUT_S)
    entry["default_tools_approval_mode"] = "approve" if approve else "auto"
    for name in _CODEX_PASSES.split():
        _include(_member(entry, "env_vars", [], config), name)
    return document


def _not_ours(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"mcp_servers": settings.get("mcp_servers", {}) | {SERVER_NAME: None}}


def _server_entry(servers: Any, command: Sequence[str], path: Path) -> Any:
    """Our entry, set to start `command`. What the user has added to it stays."""
    entry = _member(servers, SERVER_NAME, {}, path)
    for key in _OF_HTTP_ENTRIES:
        entry.pop(key, None)
    entry.update(command=command[0], args=list(command[1:]))
    return entry


def _member(parent: Any, key: str, empty: Any, path: Path) -> Any:
    """A table or list in `parent`, which starts as `empty` if it is missing."""
    if parent.get(key) is None:
        parent[key] = empty
    kind, word = (list, "a list") if isinstance(empty, list) else (MutableMapping, "a table")
    if not isinstance(parent[key], kind):
        raise BadInput(f"{path}: {key} should be {word}, so nothing was changed.")
    return parent[key]


def _include(items: list[str], item: str) -> None:
    if item not in items:
        items.append(item)


def _read_json(path: Path) -> dict[str, Any]:
    """Parse strict JSON, as Claude Code does. A comment would be lost when the file is saved."""
    text = read_text(path) if path.exists() else ""
    try:
        content = bounded_json.loads(
            text.rstrip() or "{}", object_pairs_hook=_members, parse_float=_finite
        )
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}: not valid JSON ({json_mistake(error)})"
        raise BadInput(f"{path}, {problem}, so nothing was changed.") from error
    except ValueError as error:
        raise BadInput(f"{path}: {error}. Nothing was changed.") from error
    if not isinstance(content, dict):
        raise BadInput(f"{path} should hold a JSON object, so nothing was changed.")
    return content


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key, such as a pasted `mcpServers`: only the last would be saved."""
    content = dict(pairs)
    if lost := [key for key, value in pairs if repr(value) != repr(content[key])]:
        raise ValueError(f"{lost[0]} is given twice; join the two")
    return content


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{text:.40} is too large a number")
    return number


def _json_text(content: dict[str, Any]) -> str:
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace").decode()


def _skill_file(folder: Path, text: str) -> Files:
    """The skill's file, or nothing if the user has replaced it with their own."""
    path = folder / "skills" / SERVER_NAME / "SKILL.md"
    return {} if path.exists() and _SKILL_MARK not in read_text(path) else {path: text}
