"""The headless loop, on openai-agents: one model, the server's tools, and nothing else."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import logging
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import agents
import openai
from agents.tool_context import ToolContext
from fastmcp import Client
from mcp_types import Tool as McpTool

from bridges.llm.api_history import drop_old_images, move_images_to_messages
from bridges.llm.api_models import ApiModel, api_model
from bridges.llm.conversation import (
    AgentPlanner,
    Ask,
    Conversation,
    back_off_s,
    is_passing,
    model_failure,
)
from bridges.llm.flags import LlmFlags
from mcp_servers import SERVER_NAME
from rpent.files.jsonfiles import dumps

if TYPE_CHECKING:
    from rpent.spec import EnvSpec, RobotOptions
    from rpent.toolkit import Toolkit

_LONGEST_WAIT_S = 120.0


def prepare(
    flags: LlmFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit
) -> AgentPlanner:
    return AgentPlanner(flags, flags.model, functools.partial(_start, api_model(flags)))


@contextlib.asynccontextmanager
async def _start(choice: ApiModel, chat: Conversation) -> AsyncIterator[Ask]:
    # The SDK would also log each failure that this loop already reports.
    logging.getLogger("openai.agents").setLevel(logging.CRITICAL)
    async with Client(chat.handover.server) as mcp, choice.open() as model:
        agent = agents.Agent[None](
            SERVER_NAME,
            instructions=chat.prompt,
            model=model,
            model_settings=choice.settings(chat.flags),
            tools=[_forwarded(tool, mcp, chat) for tool in await mcp.list_tools()],
            # Return after each reply's tool calls, so that the history can be edited in between.
            tool_use_behavior="stop_on_first_tool",
        )
        yield _Loop(agent, choice, chat).ask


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
    def __init__(self, agent: agents.Agent[None], choice: ApiModel, chat: Conversation) -> None:
        self._agent = agent
        self._choice = choice
        self._chat = chat
        self._history: list[Any] = []
        self._wants_more = False
        self._config = agents.RunConfig(
            tracing_disabled=not chat.flags.trace,
            workflow_name=chat.handover.episode.run.tag,
            tool_execution=agents.ToolExecutionConfig(max_function_tool_concurrency=1),
            tool_not_found_behavior="return_error_to_model",
        )

    async def ask(self, message: str) -> None:
        self._wants_more = True
        while self._wants_more and self._chat.handover.episode.claim is None:
            if self._choice.provider == "openai-chat":
                move_images_to_messages(self._history)
            drop_old_images(self._history)
            if message := message or self._chat.steering():
                self._history.append({"role": "user", "content": message})
            self._history, message = (await self._turn()).to_input_list(), ""

    async def on_llm_start(self, *_: object) -> None:
        self._chat.check_limits()

    async def on_llm_end(self, context: object, agent: object, response: Any) -> None:
        used = response.usage
        cached = used.input_tokens_details.cached_tokens
        self._chat.usage.add_turn(self._choice.name, used.input_tokens, cached, used.output_tokens)
        self._wants_more = any(item.type == "function_call" for item in response.output)
        for item in response.output:
            self._chat.said(agents.ItemHelpers.extract_text(item) or "")

    async def _turn(self) -> agents.RunResult:
        """One reply and its tool calls. Only the request is ever repeated, never a call."""
        retry = 0
        while True:
            calls = self._chat.usage.tool_calls
            try:
                return await agents.Runner.run(
                    self._agent, self._history, hooks=self, run_config=self._config, max_turns=None
                )
            except openai.APIError as error:
                status = getattr(error, "status_code", None)
                spent = retry >= self._chat.flags.max_retries
                if spent or not is_passing(status) or self._chat.usage.tool_calls > calls:
                    raise model_failure(status, error.message) from error
                delay = min(max(back_off_s(retry), _retry_after_s(error)), _LONGEST_WAIT_S)
                self._chat.retrying(status, delay)
                await asyncio.sleep(delay)
                retry += 1


def _retry_after_s(error: openai.APIError) -> float:
    """The wait that the provider asks for, or 0."""
    response = getattr(error, "response", None)
    headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", {})
    try:
        return float(headers.get("retry-after", 0))
    except ValueError:
        return 0.0
