"""OpenAI's Responses API."""

from __future__ import annotations

import itertools

from bridges.llm.scripted.openai_common import check_common, gpt_version
from bridges.llm.scripted.script import Json, Turn, digest, require


def reply_limit(request: Json) -> int | None:
    return request.get("max_output_tokens")


def check(request: Json, context_tokens: int | None) -> None:
    check_common(request, reply_limit(request), context_tokens)
    # ResponseCreateParams, in OpenAI's Python SDK
    require((reply_limit(request) or 16) >= 16, "Invalid 'max_output_tokens': expected >= 16.")
    items = request["input"]
    asked, answered = (
        {each["call_id"] for each in items if each.get("type") == kind}
        for kind in ("function_call", "function_call_output")
    )
    require(asked == answered, f"No tool output or call found for {asked ^ answered}.")
    # developers.openai.com/api/docs/guides/reasoning, and `reasoning_item_id_policy` in the docs
    # of openai-agents
    thoughts = {each.get("id") for each in items if each.get("type") == "reasoning"}
    for item, following in itertools.pairwise([*items, {"role": "user"}]):
        name = item.get("id") or ""
        if item.get("type") == "reasoning":
            whole = following.get("role") != "user"
            require(whole, f"Item {name!r} was provided without its required following item.")
            found = item.get("encrypted_content") or request.get("store") is not False
            require(found, f"Item {name!r} not found: it is not persisted when `store` is false.")
        elif name.startswith("fc_after_"):
            whole = f"rs_{name.split('_')[2]}" in thoughts
            require(whole, f"Item {name!r} was provided without its required 'reasoning' item.")


def reply(turn: Turn) -> tuple[Json, list[Json]]:
    """The whole response, and its events as a stream."""
    request, tokens, number = turn.request, turn.tokens, turn.number
    items: list[Json] = []
    effort = (request.get("reasoning") or {}).get("effort")
    if thinks := gpt_version(request) >= (5, 0) and effort != "none" and turn.ending != "refused":
        items += [{"type": "reasoning", "id": f"rs_{number}", "summary": []}]
        if "reasoning.encrypted_content" in request.get("include", []):
            items[-1]["encrypted_content"] = digest(turn.thought).ljust(len(turn.thought), "0")
    parts = [{"type": "output_text", "text": turn.text, "annotations": []}] if turn.text else []
    if turn.ending == "refused":
        parts = [{"type": "refusal", "refusal": turn.reply.text}]
    if parts:
        items += [{"type": "message", "id": f"msg_{number}", "role": "assistant"}]
        items[-1] |= {"status": "completed", "content": parts}
    for call, prefix, tool, text in turn.calls():
        name = f"fc_after_{number}_{call}" if thinks else f"fc_{call}"
        items += [{"type": "function_call", "id": name, "call_id": call, "name": tool}]
        items[-1] |= {"arguments": text} | ({"namespace": prefix[:-2]} if prefix else {})
    usage = {
        "input_tokens": tokens.read,
        "output_tokens": tokens.output,
        "total_tokens": tokens.read + tokens.output,
        "input_tokens_details": {"cached_tokens": tokens.cached},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole: Json = {"id": f"resp_{number}", "object": "response", "created_at": 0}
    whole |= {"status": "completed", "model": request["model"], "output": items, "usage": usage}
    if turn.ending == "cut":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return whole, [
        {"type": "response.created", "response": {"id": whole["id"]}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": f"response.{whole['status']}", "response": whole},
    ]
