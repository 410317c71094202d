"""Chat Completions, from OpenAI and from the servers that copy it."""

from __future__ import annotations

from bridges.llm.scripted import gemini
from bridges.llm.scripted.meter import images_in
from bridges.llm.scripted.openai_common import check_common, gpt_version
from bridges.llm.scripted.script import Json, Turn, require


def reply_limit(request: Json) -> int | None:
    return request.get("max_completion_tokens") or request.get("max_tokens")


def check(request: Json, context_tokens: int | None) -> None:
    check_common(request, reply_limit(request), context_tokens)
    model, version, effort = request["model"], gpt_version(request), request.get("reasoning_effort")
    # CompletionCreateParams and its messages, in OpenAI's Python SDK
    named_right = version < (5, 0) or "max_tokens" not in request
    require(named_right, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    require(len(request.get("tools", [])) <= 128, "Invalid 'tools': at most 128 are allowed.")
    waiting: set[str] = set()
    for message in request["messages"]:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "A tool message must answer a tool call.")
            require(not any(images_in(message)), "Images are only allowed in the user's messages.")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, f"These tool calls have no tool message: {waiting}.")
        waiting = {call["id"] for call in message.get("tool_calls") or []}
        # DeepSeek's rule, as in openai-agents' models/reasoning_content_replay.py
        replayed = not (waiting and _shows_reasoning(request)) or message.get("reasoning_content")
        require(replayed, "The `reasoning_content` must be passed back to the API.")
    require(not waiting, f"These tool calls have no tool message: {waiting}.")
    # github.com/openai/openai-openapi/issues/541, and github.com/BerriAI/litellm/pull/34569
    reasons = effort != "none" and version >= ((5, 4) if effort else (5, 6))
    require(
        not (reasons and request.get("tools")),
        f"Function tools with reasoning_effort are not supported for {model} in "
        "/v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort "
        "to 'none'.",
    )
    if model.startswith("gemini"):
        gemini.check_schemas(request)


def _shows_reasoning(request: Json) -> bool:
    return (
        request["model"].startswith(("deepseek", "kimi"))
        and request.get("reasoning_effort") != "none"
    )


def reply(turn: Turn) -> tuple[Json, list[Json]]:
    """The whole completion. No client here asks for it as a stream."""
    tokens = turn.tokens
    calls = [
        {"id": call, "type": "function", "function": {"name": tool, "arguments": text}}
        for call, _, tool, text in turn.calls()
    ]
    message: Json = {"role": "assistant", "content": turn.text or None, "tool_calls": calls or None}
    if _shows_reasoning(turn.request):
        message["reasoning_content"] = turn.thought
    if turn.ending == "refused":
        message["refusal"] = turn.reply.text
    reason = "length" if turn.ending == "cut" else "tool_calls" if calls else "stop"
    usage: Json = {"prompt_tokens": tokens.read, "completion_tokens": tokens.output}
    usage["total_tokens"] = tokens.read + tokens.output
    usage["prompt_tokens_details"] = {"cached_tokens": tokens.cached}
    head: Json = {"id": f"chat_{turn.number}", "object": "chat.completion", "created": 0}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return head | {"model": turn.request["model"], "choices": [choice], "usage": usage}, []
