"""Adds the server to a user's own MCP client, and keeps the rest of their files."""

from __future__ import annotations

import contextlib
import json
import math
import shutil
from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError

from bridges.llm.clients import ClientName, known_client, server_entry
from mcp_servers import SERVER_NAME
from rpent.errors import BadInput
from rpent.files import bounded_json, jsonc
from rpent.files.jsonfiles import json_mistake, read_config_text, read_text
from rpent.files.tomlfiles import parse_toml, read_toml

Files = dict[Path, str]
"""The new text of each file. All are worked out before any is written."""

_SKILL_MARK = "<!-- `rpent connect` rewrites this file. Remove this line to keep your edits. -->"
# Without all three, Claude Code waits 2 s for a server and then starts without its tools.
_CLAUDE_WAITS = {
    "MCP_CONNECTION_NONBLOCKING": "0",
    "MCP_CONNECT_TIMEOUT_MS": "120000",
    "MCP_TIMEOUT": "120000",
}
_OF_HTTP_ENTRIES = ("type", "url", "httpUrl", "headers", "http_headers", "bearer_token_env_var")


def client_files(
    name: ClientName, config: Path, command: Sequence[str], skill: str, *, approve: bool
) -> Files:
    """The files that add the server to this client. `approve` pre-approves its tools, if it can."""
    if name in ("claude", "codex"):
        files = claude_files if name == "claude" else codex_files
        return files(config, command, skill, approve=approve)
    client = known_client(name)
    servers = _member(_read_json(config, comments=client.takes_comments), client.key, {}, config)
    old = _member(servers, SERVER_NAME, {}, config)
    new = server_entry(name, command, approve=approve)
    text, place = read_text(config) if config.exists() else "", [client.key, SERVER_NAME]
    if not jsonc.strict(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    if not old:
        return {config: jsonc.with_value(text, place, new)}
    for key in old.keys() & _OF_HTTP_ENTRIES - new.keys():
        text = jsonc.without(text, [*place, key])
    for key, value in new.items():
        text = text if old.get(key) == value else jsonc.with_value(text, [*place, key], value)
    return {config: text}


def switched_off(name: ClientName, config: Path) -> str | None:
    """The user's own setting that keeps the client from starting the server, if there is one."""
    client = known_client(name)
    settings = read_toml(config) if name == "codex" else _read_json(config, comments=True)
    entry = settings[client.key][SERVER_NAME]
    if entry.get("enabled") is False or entry.get("disabled") is True:
        key = "disabled" if entry.get("disabled") else "enabled"
        return f"{config} has it turned off, with `{key}`"
    if name == "gemini" and isinstance(lists := settings.get("mcp"), dict):
        allowed, excluded = lists.get("allowed") or [SERVER_NAME], lists.get("excluded") or []
        if SERVER_NAME not in _listed(allowed) or SERVER_NAME in _listed(excluded):
            return f"{config} leaves it out, in `mcp.allowed` or `mcp.excluded`"
    if name == "claude":
        path = config.parent / ".claude" / "settings.local.json"
        if SERVER_NAME in _listed(_read_json(path).get("disabledMcpjsonServers")):
            return f"{path} lists it in `disabledMcpjsonServers`"
    return None


def snippet(name: ClientName | None, command: Sequence[str], *, approve: bool) -> str:
    """Our entry as this client's file would hold it, or in the form that most clients take."""
    key = known_client(name).key if name else "mcpServers"
    content = {key: {SERVER_NAME: server_entry(name, command, approve=approve)}}
    return tomlkit.dumps(content) if name == "codex" else _json_text(content)


def claude_files(config: Path, command: Sequence[str], skill: str, *, approve: bool) -> Files:
    """The files that add the server to a project's .mcp.json. `approve` pre-approves its tools."""
    servers = _read_json(config)
    entry = _stdio_entry(_member(servers, "mcpServers", {}, config), config)
    entry.update(server_entry("claude", command, approve=approve))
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
    with contextlib.suppress(TOMLKitError, tomli.TOMLDecodeError):
        document = _with_codex_entry(tomlkit.parse(text), config, command, approve)
        after = tomli.loads(merged := tomlkit.dumps(document))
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
    entry = _stdio_entry(_member(document, "mcp_servers", {}, config), config)
    ours = server_entry("codex", command, approve=approve)
    variables = ours.pop("env_vars")
    entry.update(ours)
    for name in variables:
        _include(_member(entry, "env_vars", [], config), name)
    return document


def _not_ours(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"mcp_servers": settings.get("mcp_servers", {}) | {SERVER_NAME: None}}


def _stdio_entry(servers: Any, path: Path) -> Any:
    """Our entry without the keys of an HTTP server. Other keys that the user has added stay."""
    entry = _member(servers, SERVER_NAME, {}, path)
    for key in _OF_HTTP_ENTRIES:
        entry.pop(key, None)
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


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _read_json(path: Path, *, comments: bool = False) -> dict[str, Any]:
    """Parse strict JSON, unless the client takes `comments` and trailing commas."""
    text = read_text(path) if path.exists() else ""
    text = jsonc.strict(text) if comments else text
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
