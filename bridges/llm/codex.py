"""Runs Codex on the server, without its own tools or other servers."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import re
import subprocess
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codex_cli_bin import bundled_codex_path
from openai_codex import CodexConfig
from openai_codex.async_client import AsyncCodexClient
from openai_codex.errors import CodexError

from bridges.llm.codex_settings import SERVER_OPTIONS, CodexSettings, codex_settings, make_home
from bridges.llm.conversation import (
    NO_KEY,
    AgentPlanner,
    Ask,
    Conversation,
    back_off_s,
    model_failure,
    refusal,
)
from bridges.llm.flags import TOOL_TIMEOUT_S, LlmFlags
from bridges.planners.context import GaveUp
from mcp_servers import SERVER_NAME
from rpent.errors import Fault

if TYPE_CHECKING:
    from rpent.spec import EnvSpec, RobotOptions
    from rpent.toolkit import Toolkit

_KEY_VARIABLE = "RPENT_CODEX_API_KEY"
_OVERLOADED = ("serverOverloaded", "flexUnavailable", "policyCapacityUnavailable")
_STATUSES = {"unauthorized": 401, "modelNotFound": 404, "rateLimitExceeded": 429}
_STATUSES |= dict.fromkeys(_OVERLOADED, 503)
# Codex reports a content filter's refusal only as text, with no error code.
_FILTERED = re.compile(r"content_filter|invalid prompt|usage polic", re.IGNORECASE)
_FEATURES_OFF = (
    "shell_tool shell_snapshot view_image multi_agent goals sleep_tool image_generation plugins "
    "apps hooks memories"
)
_OVERRIDES = {
    **{f"features.{name}": False for name in _FEATURES_OFF.split()},
    "agents.enabled": False,
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
    "feedback.enabled": False,
    "otel.metrics_exporter": "none",
}


def prepare(
    flags: LlmFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit
) -> AgentPlanner:
    settings = codex_settings(flags, simulated=options.simulated())
    make_home(settings.home)
    return AgentPlanner(flags, settings.model, functools.partial(_start, settings))


@contextlib.asynccontextmanager
async def _start(settings: CodexSettings, chat: Conversation) -> AsyncIterator[Ask]:
    with tempfile.TemporaryDirectory(prefix="rpent-codex-") as folder:
        try:
            async with AsyncCodexClient(_process(settings, chat.flags, folder)) as client:
                await client.initialize()
                started = await client.thread_start(_thread(settings, chat))
                yield _Codex(client, started.thread.id, chat, settings.service_tier).ask
        except (CodexError, BrokenPipeError) as error:
            raise Fault(f"Codex failed: {' '.join(str(error).split())[:600]}") from error


def _process(settings: CodexSettings, flags: LlmFlags, folder: str) -> CodexConfig:
    catalog = Path(folder, "models.json")
    catalog.write_text(_catalog(settings.home))
    overrides = _OVERRIDES | {"model_reasoning_effort": settings.effort}
    overrides["model_catalog_json"] = str(catalog)
    if settings.key or settings.base_url:
        # A provider of our own takes the key from a variable, so no login is written to disk.
        provider = {
            "name": "OpenAI" if settings.base_url is None else SERVER_NAME,
            "base_url": settings.base_url or "https://api.openai.com/v1",
            "env_key": _KEY_VARIABLE,
            "wire_api": "responses",
            "request_max_retries": 0,
            "stream_max_retries": flags.max_retries,
        }
        overrides["model_provider"] = SERVER_NAME
        overrides |= {f"model_providers.{SERVER_NAME}.{k}": v for k, v in provider.items()}
    # The SDK can only add variables, so the `env` command removes the hidden ones.
    command = ["env", *(word for name in settings.hidden for word in ("-u", name))]
    command += [f"CODEX_HOME={settings.home}", str(bundled_codex_path())]
    for key, value in overrides.items():
        command += ["--config", f"{key}={json.dumps(value, ensure_ascii=False)}"]
    return CodexConfig(
        launch_args_override=(*command, "app-server", "--listen", "stdio://"),
        env={_KEY_VARIABLE: settings.key or NO_KEY},
        cwd=folder,
    )


@functools.cache
def _catalog(home: Path) -> str:
    """Codex's model catalog without the file editor and script runner, which no option removes."""
    command = [str(bundled_codex_path()), "debug", "models", "--bundled"]
    listing = subprocess.run(command, env={"CODEX_HOME": str(home)}, capture_output=True, text=True)
    if listing.returncode:
        raise Fault(f"Codex did not start: {listing.stderr.strip()[-400:]}")
    catalog = json.loads(listing.stdout)
    for model in catalog["models"]:
        model.update(apply_patch_tool_type=None, tool_mode=None)
    return json.dumps(catalog)


def _thread(settings: CodexSettings, chat: Conversation) -> dict[str, Any]:
    servers: dict[str, Any] = {name: {"enabled": False} for name in settings.own_servers}
    # Codex would merge our entry with one of the same name, such as `rpent connect` writes.
    name = SERVER_NAME
    while name in servers:
        name += "_run"
    servers[name] = SERVER_OPTIONS | {
        "url": chat.handover.url,
        "http_headers": {"Authorization": f"Bearer {chat.handover.token}"},
        "tool_timeout_sec": TOOL_TIMEOUT_S,
        "default_tools_approval_mode": "approve",
    }
    return {
        "model": settings.model,
        "serviceTier": settings.service_tier,
        "developerInstructions": chat.prompt,
        "config": {"mcp_servers": servers},
        "approvalPolicy": "never",
        "sandbox": "read-only",
        "ephemeral": True,
    }


class _Codex:
    def __init__(
        self, client: AsyncCodexClient, thread: str, chat: Conversation, tier: str
    ) -> None:
        self._client = client
        self._tier = tier
        self._thread = thread
        self._chat = chat
        self._wants_more = False
        """Whether the latest reply called a tool, so that another request will follow."""

    async def ask(self, message: str) -> None:
        """Send a message, and retry the errors that Codex gives up on at once."""
        chat, retry = self._chat, 0
        while True:
            turns = chat.usage.turns
            error = await self._turn(message)
            if error is None:
                return
            retry = 0 if chat.usage.turns > turns else retry
            status = _status(error)
            overloaded = str(error.get("codexErrorInfo")) in _OVERLOADED
            if not (overloaded or status == 429) or retry >= chat.flags.max_retries:
                raise _own_failure(error) or model_failure(status, error["message"])
            await chat.wait_to_retry(status, back_off_s(retry))
            message, retry = "Carry on.", retry + 1

    async def _turn(self, message: str) -> dict[str, Any] | None:
        """Run a turn to its end, and return its error if it has one."""
        turn = (await self._client.turn_start(self._thread, message)).turn.id
        steering = asyncio.create_task(self._steer(turn))
        try:
            while True:
                event = await self._client.next_turn_notification(turn)
                dump = getattr(event.payload, "model_dump", None)
                data = dump(mode="json", by_alias=True) if dump else {}
                if event.method == "turn/completed":
                    error: dict[str, Any] | None = data["turn"]["error"]
                    return error
                self._note(event.method, data)
        finally:
            steering.cancel()

    async def _steer(self, turn: str) -> None:
        while await self._chat.typed.wait(past_the_end=True):
            text = self._chat.typed.take()
            try:
                await self._client.turn_steer(self._thread, turn, text)
            except CodexError:
                # The turn has just ended, so the text is kept for the next one.
                self._chat.typed.put_back(text)
                return
            self._chat.transcript.text("user", text)

    def _note(self, method: str, data: dict[str, Any]) -> None:
        chat, item = self._chat, data.get("item", {})
        match method, item.get("type"):
            case "item/completed", "agentMessage":
                chat.said(item["text"])
            case "item/started", "mcpToolCall":
                self._wants_more = True
                chat.called(item["tool"], item["arguments"] or {})
            case "item/completed", "mcpToolCall":
                failure = {"type": "text", "text": (item["error"] or {}).get("message", "")}
                chat.answered(item["tool"], (item["result"] or {}).get("content", [failure]))
                chat.check_robot()
            case "thread/tokenUsage/updated", _:
                self._note_usage(data["tokenUsage"]["total"])
            case "error", _ if data["willRetry"]:
                chat.transcript.text("system", data["error"]["message"])

    def _note_usage(self, total: dict[str, int]) -> None:
        """Record a turn's tokens from the totals that Codex sends after its tool calls."""
        chat, usage = self._chat, self._chat.usage
        read = total["inputTokens"] - usage.input_tokens
        cached = total["cachedInputTokens"] - usage.cached_input_tokens
        written = total["outputTokens"] - usage.output_tokens
        if read or written or self._wants_more:
            usage.add_turn(str(chat.transcript.model), read, cached, written, tier=self._tier)
        # A call of an unknown tool sends no event, so check the number of turns as well.
        if self._wants_more or usage.turns > chat.flags.max_turns:
            self._wants_more = False
            chat.check_limits()


def _status(error: dict[str, Any]) -> int | None:
    """The HTTP status behind a turn's error."""
    info = error.get("codexErrorInfo")
    if isinstance(info, dict):
        return next((each.get("httpStatusCode") for each in info.values() if each), None)
    return _STATUSES.get(str(info))


def _own_failure(error: dict[str, Any]) -> GaveUp | None:
    """The error of a turn that the model itself could not, or would not, finish."""
    kind, message = str(error.get("codexErrorInfo")), error["message"]
    if kind in ("cyberPolicy", "misalignmentPolicyViolation") or _FILTERED.search(message):
        return refusal(message)
    if kind == "contextWindowExceeded" or "max_output_tokens" in message:
        return GaveUp(f"The model could not finish its reply: {message}")
    return None
