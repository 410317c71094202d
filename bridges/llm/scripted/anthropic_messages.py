"""Anthropic's Messages API.

Each rule names its source: a page under platform.claude.com/docs/en/, a file under
skills/claude-api/shared/ in github.com/anthropics/skills, or a type of Anthropic's Python SDK.
"""

from __future__ import annotations

import itertools
import json
import re

from bridges.llm.scripted.meter import (
    characters_in,
    image_size,
    images_in,
    request_blocks,
    tokens_in,
)
from bridges.llm.scripted.script import Json, Turn, digest, nodes, offered_tools, require

# models/opus-5-5/migration-guide, and build-with-claude/preserved-thinking for the last
_BUDGET_ONLY = re.compile(r"claude-\w+-4-5")
_BUDGET_TOO = re.compile(r"claude-\w+-4-[56]")
_THINKS_UNASKED = re.compile(r"claude-\w+-5")
_ALWAYS_THINKS = re.compile(r"claude-(fable-5|(opus|sonnet)-5-5)")
_BINDS_THINKING = re.compile(r"claude-(fable-5-\d|\w+-5-5)")
_STOP_REASONS = {"cut": "max_tokens", "refused": "refusal"}


def reply_limit(request: Json) -> int | None:
    return request.get("max_tokens")


def check(request: Json, context_tokens: int | None) -> None:
    older = _BUDGET_ONLY.match(request["model"])
    # error-codes.md, with the limits of models.md
    most = 64_000 if older else 128_000
    require(1 <= request.get("max_tokens", 0) <= most, f"max_tokens: must be from 1 to {most}")
    size, most = tokens_in(request), context_tokens or (200_000 if older else 1_000_000)
    require(size <= most, f"prompt is too long: {size} tokens > {most} maximum")
    # build-with-claude/vision
    require(characters_in(request) <= 32e6, "Request exceeds the maximum size", 413)
    sides, most = [max(image_size(each)) for each in images_in(request)], 100 if older else 600
    require(len(sides) <= most, f"Too much media: {len(sides)} images > {most}")
    most = 2000 if len(sides) > 20 else 8000
    require(max(sides, default=0) <= most, f"An image exceeds the allowed size of {most} pixels")
    # prompt-caching.md
    marked = [node for node in nodes(request) if node.get("cache_control")]
    require(len(marked) <= 4, "A maximum of 4 blocks with cache_control may be provided")
    require(not any("signature" in each for each in marked), "thinking takes no cache_control")
    # ToolParam
    for name, schema in offered_tools(request).items():
        require(re.fullmatch(r"[\w-]{1,128}", name), f"tools: {name} is not a valid name")
        plain = schema.get("type") == "object" and not {"anyOf", "oneOf", "allOf"} & schema.keys()
        require(plain, f"{name}.input_schema must be an object, with no union at the top level")
    _check_thinking(request)
    _check_messages(request)


def _check_thinking(request: Json) -> None:
    """error-codes.md, ThinkingConfigParam and models/opus-5-5/migration-guide."""
    model, thinking = request["model"], request.get("thinking") or {}
    effort = request.get("output_config", {}).get("effort")
    require(effort in (None, "low", "medium", "high", "xhigh", "max"), f"effort: not {effort}")
    require(effort != "xhigh" or not _BUDGET_TOO.match(model), f"{model} has no effort xhigh")
    match thinking.get("type"):
        case "enabled":
            require(_BUDGET_TOO.match(model), f"{model} takes no thinking.budget_tokens")
            require(thinking["budget_tokens"] >= 1024, "budget_tokens: must be at least 1024")
            below = thinking["budget_tokens"] < request["max_tokens"]
            require(below, "`max_tokens` must be greater than `thinking.budget_tokens`")
        case "adaptive":
            require(
                not _BUDGET_ONLY.match(model), "adaptive thinking is not supported on this model"
            )
        case "disabled":
            require(not _ALWAYS_THINKS.match(model), f"Thinking cannot be disabled on {model}")


def _check_messages(request: Json) -> None:
    messages: list[Json] = request["messages"]
    # error-codes.md
    require(messages and messages[0]["role"] == "user", "messages: the first must be the user's")
    for index, (message, prefix) in enumerate(zip(messages, _prefixes(request), strict=False)):
        require(message["content"], f"messages.{index}: must have non-empty content")
        texts = [each["text"] for each in nodes(message) if each.get("type") == "text"]
        require(all(map(str.strip, texts)), "messages: text content blocks must be non-empty")
        # build-with-claude/preserved-thinking
        for block in _of_type(message, "thinking"):
            signed = digest([prefix, block["thinking"]])
            problem = "Invalid `signature` in `thinking` block. It is bound to another conversation"
            require(block["signature"] == signed, f"messages.{index}: {problem}")
    # tool-use-concepts.md
    for before, after in itertools.pairwise([{}, *messages, {}]):
        asked = {each["id"] for each in _of_type(before, "tool_use")}
        results = _of_type(after, "tool_result")
        answered = {each["tool_use_id"] for each in results}
        require(asked == answered, f"tool_use and tool_result do not pair: {asked ^ answered}")
        first = not results or after["content"][: len(results)] == results
        require(first, "tool_result blocks must come first in their message")


def _of_type(message: Json, kind: str) -> list[Json]:
    content = message.get("content")
    return [each for each in content if each["type"] == kind] if isinstance(content, list) else []


def _prefixes(request: Json) -> list[str]:
    """The digest that a thinking block's signature covers, before each message and after the last.

    For the newest models it covers the prompt, the tools and every earlier message.
    """
    parts = [{"messages": [], "tools": request.get("tools", []), "system": request.get("system")}]
    parts += [{"messages": [message]} for message in request["messages"]]
    if not _BINDS_THINKING.match(request["model"]):
        return [""] * len(parts)
    blocks = ([b for b in request_blocks(part) if b.get("type") != "thinking"] for part in parts)
    return list(itertools.accumulate(map(digest, blocks), lambda a, b: digest([a, b])))


def reply(turn: Turn) -> tuple[Json, list[Json]]:
    """The whole message, and its events as a stream."""
    request, tokens = turn.request, turn.tokens
    blocks: list[Json] = []
    usual = "adaptive" if _THINKS_UNASKED.match(request["model"]) else "disabled"
    if (request.get("thinking") or {}).get("type", usual) != "disabled":
        signature = digest([_prefixes(request)[-1], turn.thought])
        blocks += [{"type": "thinking", "thinking": turn.thought, "signature": signature}]
    blocks += [{"type": "text", "text": turn.text}] if turn.text else []
    calls = [
        {"type": "tool_use", "id": call, "name": prefix + tool, "input": json.loads(text)}
        for call, prefix, tool, text in turn.calls()
    ]
    usage = {
        "input_tokens": tokens.read - tokens.cached - tokens.written,
        "cache_read_input_tokens": tokens.cached,
        "cache_creation_input_tokens": tokens.written,
        "output_tokens": tokens.output,
    }
    stop = {"stop_reason": _STOP_REASONS.get(turn.ending, "tool_use" if calls else "end_turn")}
    head: Json = {"id": f"msg_{turn.number}", "type": "message", "role": "assistant"}
    head |= {"model": request["model"], "content": [], "stop_reason": None, "usage": usage}
    events: list[Json] = [{"type": "message_start", "message": head}]
    for index, block in enumerate(blocks + calls):
        start, deltas = _streamed(block)
        events += [{"type": "content_block_start", "index": index, "content_block": start}]
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events += [{"type": "content_block_stop", "index": index}]
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return head | stop | {"content": blocks + calls}, events


def _streamed(block: Json) -> tuple[Json, list[Json]]:
    """The empty block that starts a stream, and the deltas that fill it."""
    if block["type"] == "tool_use":
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return block | {"input": {}}, [delta]
    keys = [key for key in block if key != "type"]
    return block | dict.fromkeys(keys, ""), [{"type": f"{k}_delta", k: block[k]} for k in keys]
