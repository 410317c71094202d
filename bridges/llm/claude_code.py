"""Runs Claude Code on the server, without its own tools, settings or project notes."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import claude_agent_sdk as sdk

from bridges.llm.conversation import (
    NO_KEY,
    AgentPlanner,
    Ask,
    Conversation,
    model_failure,
    refusal,
)
from bridges.llm.flags import TOOL_TIMEOUT_S, LlmFlags
from bridges.planners.context import GaveUp
from mcp_servers import SERVER_NAME
from rpent.errors import BadInput, Fault, RpentError
from rpent.files.jsonfiles import write_json

if TYPE_CHECKING:
    from rpent.spec import EnvSpec, RobotOptions
    from rpent.toolkit import Toolkit

_PREFIX = f"mcp__{SERVER_NAME}"
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_LAST_WORDS_TIMEOUT_S = 5.0
# Why Claude Code ends a turn whose context it cannot make fit.
_FULL = ("prompt_too_long", "blocking_limit", "rapid_refill_breaker")


def prepare(
    flags: LlmFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit
) -> AgentPlanner:
    if not (flags.base_url or _has_key() or _is_logged_in()):
        raise BadInput("Claude Code has no key. Set ANTHROPIC_API_KEY, or log in with `claude`.")
    return AgentPlanner(flags, flags.model and flags.model.removeprefix("anthropic:"), _start)


def _has_key() -> bool:
    return any(os.environ.get(name) for name in _KEYS)


@functools.cache
def _is_logged_in() -> bool:
    bundled = Path(sdk.__file__).with_name("_bundled") / "claude"
    program = bundled if bundled.exists() else shutil.which("claude")
    if program is None:
        raise BadInput("This claude-agent-sdk has no Claude Code in it. Put `claude` on PATH.")
    command = [program, "auth", "status"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


@contextlib.asynccontextmanager
async def _start(chat: Conversation) -> AsyncIterator[Ask]:
    with tempfile.TemporaryDirectory(prefix="rpent-claude-") as folder:
        claude = _ClaudeCode(chat, Path(folder))
        try:
            async with claude.client:
                await claude.await_server()
                try:
                    yield claude.ask
                finally:
                    await claude.interrupt()
        except sdk.ClaudeSDKError as error:
            raise Fault(f"Claude Code failed: {error} {' '.join(claude.errors)}".strip()) from error


class _ClaudeCode:
    def __init__(self, chat: Conversation, folder: Path) -> None:
        self.errors: deque[str] = deque(maxlen=3)
        """The last lines of its standard error."""
        self._chat = chat
        self._tools: dict[str, str] = {}
        self._replies: set[str | None] = set()
        self._busy = False
        self._cut = False
        self.client = sdk.ClaudeSDKClient(self._options(folder))

    async def await_server(self) -> None:
        """Wait until the server is connected, or Claude Code would start without the tools."""
        while True:
            servers = (await self.client.get_mcp_status())["mcpServers"]
            ours = next((each for each in servers if each["name"] == SERVER_NAME), None)
            if ours is not None and ours["status"] == "connected":
                return
            if ours is not None and ours["status"] != "pending":
                reason = ours.get("error") or ours["status"]
                raise Fault(f"Claude Code could not connect to the server: {reason}")
            await asyncio.sleep(0.05)

    async def ask(self, message: str) -> None:
        self._busy = True
        await self.client.query(message)
        async for event in self.client.receive_response():
            self._note(event)
            if problem := self._problem(event):
                raise problem
            self._chat.check_robot()
        if self._busy:
            raise sdk.ClaudeSDKError("it ended in mid-turn.")

    async def interrupt(self) -> None:
        """End a turn that is under way, and record its last events, which give its cost."""
        # It may be gone already: Ctrl-C reaches it too. The SDK then raises a bare Exception.
        with contextlib.suppress(Exception):
            async with asyncio.timeout(_LAST_WORDS_TIMEOUT_S):
                if self._busy:
                    await self.client.interrupt()
                    async for event in self.client.receive_response():
                        self._note(event)

    def _options(self, folder: Path) -> sdk.ClaudeAgentOptions:
        chat, flags = self._chat, self._chat.flags
        server = {"type": "http", "url": chat.handover.url, "timeout": TOOL_TIMEOUT_S * 1000}
        server["headers"] = {"Authorization": f"Bearer {chat.handover.token}"}
        # In a private file, since any user can read a command line.
        write_json(folder / "mcp.json", {"mcpServers": {SERVER_NAME: server}})
        env = {"CLAUDE_CODE_MAX_RETRIES": str(flags.max_retries)}
        env |= {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1", "ENABLE_TOOL_SEARCH": "false"}
        if flags.base_url:
            env["ANTHROPIC_BASE_URL"] = flags.base_url.rstrip("/").removesuffix("/v1")
            env |= {} if _has_key() else {"ANTHROPIC_API_KEY": NO_KEY}
        steer = [sdk.HookMatcher(hooks=[self._steer])]
        effort = flags.reasoning_effort
        return sdk.ClaudeAgentOptions(
            system_prompt=chat.prompt,
            model=chat.transcript.model,
            mcp_servers=folder / "mcp.json",
            strict_mcp_config=True,
            tools=[],
            allowed_tools=[_PREFIX],
            setting_sources=[],
            verbatim_prompts=True,
            max_turns=flags.max_turns,
            max_budget_usd=chat.budget_usd,
            effort=None if effort == "none" else effort,
            thinking={"type": "disabled"} if effort == "none" else None,
            hooks={"PostToolUse": steer, "PostToolUseFailure": steer},
            cwd=folder,
            env=env,
            extra_args={"no-session-persistence": None},
            max_buffer_size=64 * 2**20,
            stderr=self.errors.append,
        )

    async def _steer(self, event: Any, *_: object) -> Any:
        """A hook that passes typed lines to the model with the next tool result."""
        if not (text := self._chat.steering()):
            return {}
        output = {"additionalContext": f"The user has just typed: {text}"}
        return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **output}}

    def _note(self, event: sdk.Message) -> None:
        chat = self._chat
        match event:
            case sdk.SystemMessage(subtype="init", data=data):
                chat.transcript.model = data.get("model")
            case sdk.SystemMessage(subtype="api_retry", data=data):
                chat.retrying(data.get("error_status"), data.get("retry_delay_ms", 0) / 1000)
            case sdk.AssistantMessage(error=None):
                self._note_reply(event)
            case sdk.AssistantMessage():
                self._cut = str(event.error) == "max_output_tokens"
            case sdk.UserMessage(content=list(blocks)):
                for block in blocks:
                    if isinstance(block, sdk.ToolResultBlock):
                        content = block.content or ""
                        if isinstance(content, str):
                            content = [{"type": "text", "text": content}]
                        chat.answered(self._tools.get(block.tool_use_id, "?"), content)
            case sdk.ResultMessage():
                self._busy = False
                self._note_totals(event)

    def _note_reply(self, reply: sdk.AssistantMessage) -> None:
        """Record one block of a reply. Blocks arrive separately, but count as one turn."""
        if reply.message_id not in self._replies:
            self._replies.add(reply.message_id)
            used = reply.usage or {}
            read = sum(n or 0 for key, n in used.items() if key.endswith("input_tokens"))
            cached = used.get("cache_read_input_tokens") or 0
            self._chat.usage.add_turn(reply.model, read, cached, used.get("output_tokens", 0))
        for block in reply.content:
            if isinstance(block, sdk.TextBlock):
                self._chat.said(block.text)
            elif isinstance(block, sdk.ToolUseBlock):
                self._tools[block.id] = block.name.removeprefix(f"{_PREFIX}__")
                self._chat.called(self._tools[block.id], block.input)

    def _note_totals(self, result: sdk.ResultMessage) -> None:
        if models := list((result.model_usage or {}).values()):
            usage = self._chat.usage
            usage.cost_usd = result.total_cost_usd
            usage.output_tokens = sum(each["outputTokens"] for each in models)
            usage.cached_input_tokens = sum(each["cacheReadInputTokens"] for each in models)
            fresh = sum(each["inputTokens"] + each["cacheCreationInputTokens"] for each in models)
            usage.input_tokens = fresh + usage.cached_input_tokens

    def _problem(self, event: sdk.Message) -> RpentError | None:
        match event:
            case sdk.ResultMessage(subtype="error_max_turns"):
                return self._chat.out_of_turns()
            case sdk.ResultMessage(subtype="error_max_budget_usd"):
                return self._chat.out_of_money()
            case sdk.ResultMessage(stop_reason="refusal"):
                return refusal(event.result or "")
            case sdk.ResultMessage(is_error=True) if self._cut or event.terminal_reason in _FULL:
                return GaveUp(f"The model could not finish its reply. {event.result}")
            case sdk.ResultMessage(is_error=True):
                detail = event.result or " ".join(event.errors or [event.subtype])
                return model_failure(event.api_error_status, detail)
            case sdk.AssistantMessage() if self._chat.usage.turns > self._chat.flags.max_turns:
                # Claude Code's own turn count restarts with each message that it is sent.
                return self._chat.out_of_turns()
        return None
