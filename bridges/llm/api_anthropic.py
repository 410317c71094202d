"""Claude for the API loop, through Anthropic's own SDK.

openai-agents' route, LiteLLM, rebuilds each reply and drops its thinking. Claude needs its replies
back exactly as it gave them.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

import agents
import anthropic
import httpx2
from openai.types import responses
from openai.types.responses.response_usage import InputTokensDetails

from bridges.llm.api_errors import ContextFull, ReplyCut, ReplyRefused, RequestFailed
from bridges.llm.catalog import model_entry
from bridges.llm.flags import LlmFlags
from rpent.errors import BadInput

Json = dict[str, Any]

_CACHED = {"cache_control": {"type": "ephemeral"}}
# Older models take a budget of thinking tokens: this share of the reply's limit.
_THINKING_SHARES = {"low": 1 / 8, "medium": 1 / 4, "high": 1 / 2, "xhigh": 3 / 4}
_MIN_THINKING_TOKENS = 1024


def thinking_arguments(model: str, flags: LlmFlags) -> Json:
    """The request's fields for `--reasoning-effort`, in the form that this model accepts."""
    effort, entry = flags.reasoning_effort, model_entry(model)
    if not entry and model.startswith("claude"):
        # A model that is newer than LiteLLM's table is assumed to be like the newest there.
        entry = dict.fromkeys(["supports_adaptive_thinking", "thinking_always_on"], True)
    if effort is None:
        return {}
    if effort == "none" and not entry.get("thinking_always_on"):
        return {"thinking": {"type": "disabled"}}
    if entry.get("supports_adaptive_thinking"):
        highest = "high" if entry.get("supports_legacy_thinking") else "xhigh"
        level = {"none": "low", "xhigh": highest}.get(effort, effort)
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}}
    if flags.max_tokens <= _MIN_THINKING_TOKENS:
        raise BadInput(f"To think, {model} needs --max-tokens above {_MIN_THINKING_TOKENS}.")
    budget = max(int(flags.max_tokens * _THINKING_SHARES[effort]), _MIN_THINKING_TOKENS)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


class ClaudeModel(agents.Model):
    """Anthropic's Messages API as a model of openai-agents, with the conversation cached."""

    def __init__(self, name: str, client: anthropic.AsyncAnthropic) -> None:
        self._name = name
        self._client = client

    async def get_response(
        self,
        system_instructions: str | None,
        input: Any,
        model_settings: agents.ModelSettings,
        tools: list[Any],
        *_: Any,
        **__: Any,
    ) -> agents.ModelResponse:
        request: Json = {
            "model": self._name,
            "max_tokens": model_settings.max_tokens,
            "system": [{"type": "text", "text": system_instructions, **_CACHED}],
            "tools": [
                {"name": t.name, "description": t.description, "input_schema": t.params_json_schema}
                for t in tools
            ],
            "messages": _messages(input),
            **(model_settings.extra_args or {}),
        }
        with agents.generation_span(request["messages"], model=self._name) as span:
            reply = await self._send(request)
            blocks = [
                block.model_dump(mode="json", exclude_none=True, exclude={"parsed_output"})
                for block in reply.content
            ]
            span.span_data.output = blocks
        usage = _usage(reply.usage)
        match reply.stop_reason:
            case "max_tokens":
                raise ReplyCut(usage)
            case "model_context_window_exceeded":
                raise ContextFull(usage, "the reply reached the end of the context window")
            case "refusal":
                raise ReplyRefused(
                    usage, (reply.stop_details and reply.stop_details.explanation) or ""
                )
        return agents.ModelResponse(list(_items(reply.id, blocks)), usage, response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise NotImplementedError("The API loop takes whole replies.")

    async def _send(self, request: Json) -> anthropic.types.Message:
        """Send the request as a stream, which Anthropic requires if the reply may be long."""
        try:
            async with self._client.messages.stream(**request) as stream:
                reply = await stream.get_final_message()
        except anthropic.APIStatusError as error:
            # An error in mid-stream comes under the status 200, and is the server's.
            status = 500 if error.status_code == 200 else error.status_code
            raise RequestFailed(status, error.message, error.response.headers) from error
        except (anthropic.APIError, httpx2.TransportError) as error:
            raise RequestFailed(None, str(error)) from error
        if reply.stop_reason is None:
            raise RequestFailed(None, "The reply's stream ended early")
        return reply


def _items(name: str, blocks: list[Json]) -> Iterator[Any]:
    """A reply as openai-agents' items. The first holds all its blocks, for the next request."""
    yield responses.ResponseReasoningItem(
        id=name, type="reasoning", summary=[], encrypted_content=json.dumps(blocks)
    )
    for block in blocks:
        if block["type"] == "text":
            text = responses.ResponseOutputText(
                type="output_text", text=block["text"], annotations=[]
            )
            yield responses.ResponseOutputMessage(
                id=name, type="message", role="assistant", status="completed", content=[text]
            )
        elif block["type"] == "tool_use":
            yield responses.ResponseFunctionToolCall(
                type="function_call",
                call_id=block["id"],
                name=block["name"],
                arguments=json.dumps(block["input"]),
            )


def _messages(history: list[Json]) -> list[Json]:
    """The history as messages, with a cache mark at the end of the last two from the user.

    The earlier mark is where the last request ended. Anthropic looks back only 20 blocks for it.
    """
    messages: list[Json] = []
    for item in history:
        role, blocks = "user", []
        if item.get("type") == "reasoning":
            role, given = "assistant", json.loads(item["encrypted_content"])
            # Claude may give an empty text block, but does not take one.
            blocks = [each for each in given if each["type"] != "text" or each["text"].strip()]
        elif item.get("type") == "function_call_output":
            result = {"type": "tool_result", "tool_use_id": item["call_id"]}
            blocks = [result | {"content": _content(item["output"])}]
        elif item.get("role") == "user":
            blocks = _content(item["content"])
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    for message in [each for each in messages if each["role"] == "user"][-2:]:
        message["content"][-1] |= _CACHED
    return messages


def _content(parts: str | list[Json]) -> list[Json]:
    if isinstance(parts, str):
        return [{"type": "text", "text": parts}]
    return [_image(p) if "image_url" in p else {"type": "text", "text": p["text"]} for p in parts]


def _image(part: Mapping[str, Any]) -> Json:
    kind, _, data = part["image_url"].removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _usage(used: anthropic.types.Usage) -> agents.Usage:
    cached, written = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
    return agents.Usage(
        requests=1,
        input_tokens=used.input_tokens + cached + written,
        input_tokens_details=InputTokensDetails(cached_tokens=cached, cache_write_tokens=written),
        output_tokens=used.output_tokens,
    )
