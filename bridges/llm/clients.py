"""The MCP clients that `rpent connect` knows: where each keeps its servers, and in what form."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import platformdirs

from bridges.llm.codex_settings import SERVER_OPTIONS
from bridges.llm.flags import TOOL_TIMEOUT_S

ClientName = Literal["claude", "codex", "gemini", "cursor", "vscode", "claude-desktop"]

# The variables that Codex is to pass to the server. It passes almost none unless they are listed.
_CODEX_PASSES = (
    "CUDA_VISIBLE_DEVICES DISPLAY LD_LIBRARY_PATH LIBERO_CONFIG_PATH MUJOCO_GL PYTHONPATH "
    "RPENT_SERVICE_TOKEN RPENT_STATE_DIR XDG_STATE_HOME"
)


@dataclass(frozen=True)
class Client:
    """A client's name for people, its usual file, and that file's key for servers."""

    title: str
    config: Path
    key: str = "mcpServers"
    takes_comments: bool = True
    next_step: str = ""


def known_client(name: ClientName) -> Client:
    """A client's settings, as its own docs give them. A relative path is in the user's project."""
    codex_home = Path(os.environ.get("CODEX_HOME") or "~/.codex")
    desktop = platformdirs.user_config_path("Claude", appauthor=False, roaming=True)
    return {
        "claude": Client("`claude`", Path(".mcp.json"), takes_comments=False),
        "codex": Client("`codex`", codex_home / "config.toml", "mcp_servers"),
        "gemini": Client(
            "`gemini`",
            Path(".gemini/settings.json"),
            next_step="Trust this folder when it asks, or it starts no server.",
        ),
        "cursor": Client(
            "Cursor", Path(".cursor/mcp.json"), next_step="Turn the server on in its settings."
        ),
        "vscode": Client(
            "VS Code",
            Path(".vscode/mcp.json"),
            "servers",
            next_step="Trust the server when it asks.",
        ),
        "claude-desktop": Client(
            "Claude Desktop",
            desktop / "claude_desktop_config.json",
            takes_comments=False,
            next_step="Quit it and start it again.",
        ),
    }[name]


def server_entry(
    name: ClientName | None, command: Sequence[str], *, approve: bool
) -> dict[str, Any]:
    """The keys of our server for this client, or those that every client takes."""
    entry: dict[str, Any] = {"command": command[0], "args": list(command[1:])}
    match name:
        case "claude":
            entry |= {"alwaysLoad": True, "timeout": TOOL_TIMEOUT_S * 1000}
        case "codex":
            entry |= SERVER_OPTIONS | {"tool_timeout_sec": TOOL_TIMEOUT_S}
            entry["default_tools_approval_mode"] = "approve" if approve else "auto"
            entry["env_vars"] = _CODEX_PASSES.split()
        case "gemini":
            entry |= {"timeout": TOOL_TIMEOUT_S * 1000, "trust": approve}
        case "cursor" | "vscode":
            entry = {"type": "stdio"} | entry
    return entry
