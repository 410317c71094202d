"""Which home, key, model and options Codex runs with. Its config file is only ever read."""

from __future__ import annotations

import os
import typing
from dataclasses import dataclass, field
from pathlib import Path

from bridges.llm.flags import Effort, LlmFlags, is_web_address
from rpent.errors import BadInput, unknown
from rpent.files.tomlfiles import read_toml

DEFAULT_HOME = ".codex-rpent-live"
ORDINARY = ("CODEX_", "OPENAI_")
"""The prefixes of the variables that Codex does not inherit when it drives a real robot."""

SERVER_OPTIONS = {
    "required": True,
    "startup_timeout_sec": 120,
    # Without these the model gets the tools through a script, and no images.
    "omit_tools_from": ["deferred", "code_mode"],
    # A larger schema loses its descriptions, which hold the ranges and units.
    "tool_input_schema_max_bytes": 50_000,
}
"""What Codex needs in the server's entry, however it is started."""


@dataclass(frozen=True)
class CodexSettings:
    """The home folder, model, endpoint and key that Codex is started with."""

    home: Path
    model: str
    effort: str
    service_tier: str
    base_url: str | None
    key: str | None = field(repr=False)
    hidden: list[str]
    """The variables that Codex must not see."""
    own_servers: list[str]
    """The MCP servers in the home's config."""


def codex_settings(flags: LlmFlags, *, simulated: bool) -> CodexSettings:
    """Resolve each setting: a flag, else `RPENT_CODEX_*`, else (in simulation) Codex's variable."""
    hidden = [] if simulated else [name for name in os.environ if name.startswith(ORDINARY)]

    def variable(*names: str) -> str | None:
        return next(filter(None, (os.environ.get(n) for n in names if n not in hidden)), None)

    home = Path(variable("RPENT_CODEX_HOME", "CODEX_HOME") or DEFAULT_HOME).expanduser().absolute()
    config = read_toml(path) if (path := home / "config.toml").exists() else {}
    key = variable("RPENT_CODEX_API_KEY", "CODEX_API_KEY", "OPENAI_API_KEY")
    url = flags.base_url or variable("RPENT_CODEX_BASE_URL", "CODEX_BASE_URL", "OPENAI_BASE_URL")
    if url and not is_web_address(url):
        raise BadInput(f"Codex's base URL {url!r} should be like http://127.0.0.1:8000/v1.")
    has_login = (home / "auth.json").exists() or "cli_auth_credentials_store" in config
    if not (key or url or has_login or "model_provider" in config):
        advice = "or OPENAI_API_KEY" if simulated else "(a real robot ignores OPENAI_API_KEY)"
        raise BadInput(
            f"Codex has no key, and no login in {home}. Set RPENT_CODEX_API_KEY {advice}, "
            "or set RPENT_CODEX_HOME to a Codex home that is logged in."
        )
    effort = flags.reasoning_effort or variable("RPENT_REASONING_EFFORT") or "medium"
    if effort not in typing.get_args(Effort):
        raise unknown("RPENT_REASONING_EFFORT", effort, typing.get_args(Effort))
    model = flags.model or variable("RPENT_CODEX_MODEL", "CODEX_MODEL") or "gpt-5.5"
    return CodexSettings(
        home=home,
        model=model.removeprefix("openai:"),
        effort=effort,
        service_tier=variable("RPENT_CODEX_SERVICE_TIER") or "fast",
        base_url=url,
        key=key,
        hidden=hidden,
        own_servers=list(config.get("mcp_servers", {})),
    )


def make_home(home: Path) -> None:
    """Create Codex's home folder if needed: private to the user, and ignored by git."""
    try:
        home.mkdir(mode=0o700, parents=True)
        (home / ".gitignore").write_text("*\n")
    except OSError as error:
        if not home.is_dir():
            raise BadInput(f"Cannot make Codex's home {home}: {error.strerror}.") from error
