"""The headless loop, on openai-agents: one model, the server's tools, and nothing else."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import re
import uuid
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import agents
from agents.tool_context import ToolContext
from fastmcp import Client
from mcp_types import Tool as McpTool

from bridges.llm.api_errors import ReplyCut, ReplyRefused, RequestFailed, UnusableReply
from bridges.llm.api_history import compacted, move_images_to_messages
from bridges.llm.api_models import ApiModel, api_model
from bridges.llm.catalog import model_entry
from bridges.llm.conversation import (
    AgentPlanner,
    Ask,
    Conversation,
    back_off_s,
    is_passing,
    model_failure,
    refusal,
)
from bridges.llm.flags import LlmFlags
from bridges.planners.context import GaveUp
from mcp_servers import SERVER_NAME
from rpent.errors import BadInput, RpentError
from rpent.files.jsonfiles import dumps

if TYPE_CHECKING:
    from rpent.spec import EnvSpec, RobotOptions
    from rpent.toolkit import Toolkit

_LONGEST_WAIT_S = 600.0
# What Claude Code allows a reply.
_ROOMY_REPLY_TOKENS = 64_000
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long|too large", re.I)


def prepare(
    flags: LlmFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit
) -> AgentPlanner:
    return AgentPlanner(flags, flags.model, functools.partial(_start, api_model(flags)))


@contextlib.asynccontextmanager
async def _start(choice: ApiModel, chat: Conversation) -> AsyncIterator[Ask]:
    # The SDK would also log each failure that this loop already reports.
    logging.getLogger("openai.agents").setLevel(logging.CRITICAL)
    async with Client(chat.handover.server) as mcp, contextlib.AsyncExitStack() as models:
        tools: list[agents.Tool] = [_forwarded(tool, mcp, chat) for tool in await mcp.list_tools()]
        loop = _Loop(chat, tools, models)
        await loop.use(choice)
        yield loop.ask


def _forwarded(tool: McpTool, mcp: Client[Any], chat: Conversation) -> agents.FunctionTool:
    async def call(context: ToolContext[Any], text: str) -> list[dict[str, Any]]:
        try:
            arguments = json.loads(text or "{}")
        except ValueError:
            arguments = text
        chat.called(tool.name, arguments)
        if isinstance(arguments, dict):
            result = await mcp.call_tool_mcp(tool.name, arguments)
            blocks = [block.model_dump(by_alias=True) for block in result.content]
        else:
            problem = {"error": f"The arguments of {tool.name} must be one JSON object."}
            blocks = [{"type": "text", "text": dumps(problem)}]
        chat.answered(tool.name, blocks)
        return [_output(block) for block in blocks]

    description = tool.description or ""
    return agents.FunctionTool(
        tool.name, description, tool.input_schema, call, strict_json_schema=False
    )


def _output(block: dict[str, Any]) -> dict[str, Any]:
    if block["type"] == "image":
        return {"type": "image", "image_url": f"data:{block['mimeType']};base64,{block['data']}"}
    return {"type": "text", "text": block["text"]}


class _Loop(agents.RunHooks[None]):
    """Asks for one reply at a time. Each request extends the last, until the context is full."""

    def __init__(
        self, chat: Conversation, tools: list[agents.Tool], models: contextlib.AsyncExitStack
    ) -> None:
        self._chat = chat
        self._flags = chat.flags
        self._models = models
        # Return after each reply's tool calls, so that limits and steering come in between.
        self._agent = agents.Agent[None](
            SERVER_NAME,
            instructions=chat.prompt,
            tools=tools,
            tool_use_behavior="stop_on_first_tool",
            reset_tool_choice=False,
        )
        self._history: list[Any] = []
        self._told: list[str] = []
        self._wants_more = False
        self._config = agents.RunConfig(
            tracing_disabled=not chat.flags.trace,
            workflow_name=chat.handover.episode.run.tag,
            # OpenAI's cache key comes from this. Without it, each turn would get a new one.
            group_id=uuid.uuid4().hex,
            tool_execution=agents.ToolExecutionConfig(max_function_tool_concurrency=1),
            tool_not_found_behavior="return_error_to_model",
        )

    async def use(self, choice: ApiModel) -> None:
        self._choice = choice
        self._agent.model = await self._models.enter_async_context(choice.open())
        self._agent.model_settings = choice.settings(self._flags)

    async def ask(self, message: str) -> None:
        self._wants_more = True
        while self._wants_more and self._chat.handover.episode.claim is None:
            if self._choice.provider == "openai-chat":
                move_images_to_messages(self._history)
            if message := message or self._chat.steering():
                self._history.append({"role": "user", "content": message})
                self._told.append(message)
            self._history, message = (await self._turn()).to_input_list(), ""

    async def on_llm_start(self, *_: object) -> None:
        self._chat.check_limits()

    async def on_llm_end(self, context: object, agent: object, response: Any) -> None:
        self._count(response.usage)
        self._wants_more = any(item.type == "function_call" for item in response.output)
        for item in response.output:
            self._chat.said(agents.ItemHelpers.extract_text(item) or "")

    async def _turn(self) -> agents.RunResult:
        """One reply and its tool calls. Only the request is ever repeated, never a call."""
        retry = 0
        while True:
            try:
                return await agents.Runner.run(
                    self._agent, self._history, hooks=self, run_config=self._config, max_turns=None
                )
            except UnusableReply as reply:
                self._count(reply.usage)
                self._make_room(reply)
            except agents.ModelBehaviorError as error:
                raise GaveUp(f"The model's reply cannot be used: {error.message}") from error
            except RequestFailed as failure:
                if is_passing(failure.status):
                    await self._wait(failure, retry)
                    retry += 1
                else:
                    await self._mend(failure)

    def _count(self, used: agents.Usage) -> None:
        details = used.input_tokens_details
        self._chat.usage.add_turn(
            self._choice.name,
            used.input_tokens,
            details.cached_tokens,
            used.output_tokens,
            written=details.cache_write_tokens or 0,
        )

    def _make_room(self, reply: UnusableReply) -> None:
        """Prepare to ask again for a reply that was cut, or raise why the agent cannot go on."""
        if isinstance(reply, ReplyRefused):
            raise refusal(reply.detail)
        if not isinstance(reply, ReplyCut):
            if not self._compact(reply.detail):
                raise self._too_long(reply.detail)
            return
        limit = self._flags.max_tokens
        most = min(
            model_entry(self._choice.name).get("max_output_tokens", 32_000), _ROOMY_REPLY_TOKENS
        )
        # A local server also cuts a reply, short of its limit, at the end of its context.
        if 0 < reply.usage.output_tokens < limit and self._compact("a reply was cut short"):
            return
        if "max_tokens" in self._flags.model_fields_set or limit >= most:
            raise GaveUp(f"The model's reply was cut at {limit} tokens. --max-tokens allows more.")
        self._note(f"The reply was cut at {limit} tokens. Asking again with --max-tokens {most}.")
        self._flags = self._flags.model_copy(update={"max_tokens": most})
        settings = self._choice.settings(self._flags)
        if self._choice.provider == "anthropic":
            # Keep the thinking budget. A new one would invalidate the cache, and use up the added
            # tokens.
            settings.extra_args = self._agent.model_settings.extra_args
        self._agent.model_settings = settings

    async def _wait(self, failure: RequestFailed, retry: int) -> None:
        delay, detail = max(back_off_s(retry), failure.retry_after_s()), failure.detail
        if delay > _LONGEST_WAIT_S:
            raise model_failure(failure.status, f"It asks for a wait of {delay:.0f} s. {detail}")
        if retry >= self._flags.max_retries:
            raise model_failure(failure.status, detail)
        await self._chat.wait_to_retry(failure.status, delay)

    async def _mend(self, failure: RequestFailed) -> None:
        """Change a request that the provider has rejected, or raise."""
        if self._choice.provider == "openai-chat" and "v1/responses" in failure.detail:
            self._note("This model takes tools only on the Responses API, so the run uses that.")
            return await self.use(replace(self._choice, provider="openai"))
        # Each server has its own words for too many tokens, images or bytes. So any rejection of
        # a conversation that has only grown since the last reply is taken for one of those.
        if failure.status in (400, 413) and self._compact(failure.detail):
            return None
        if _TOO_LONG.search(failure.detail):
            raise self._too_long(failure.detail)
        raise model_failure(failure.status, failure.detail)

    def _compact(self, cause: str) -> bool:
        """Start the conversation afresh from a log. False if it has not grown since it began."""
        if len(self._history) == 1:
            return False
        self._note(f"The conversation is compacted, since it no longer fits: {cause:.400}")
        self._history = compacted(self._history, self._told)
        return True

    def _too_long(self, detail: str) -> RpentError:
        """Before the first reply, blame the flags. After it, the planner has given up."""
        return (GaveUp if self._chat.usage.turns else BadInput)(
            f"The model's context is too small: {detail:.400}. Give it a larger one, or "
            "use --toolset essential and --no-images."
        )

    def _note(self, text: str) -> None:
        self._chat.transcript.text("system", text)
