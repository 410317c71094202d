"""Gemini's generateContent, as Gemini CLI uses it."""

from __future__ import annotations

import itertools
import json

from bridges.llm.scripted.meter import tokens_in
from bridges.llm.scripted.script import Json, Turn, digest, offered_tools, require, subschemas

_FINISH_REASONS = {"done": "STOP", "cut": "MAX_TOKENS", "refused": "SAFETY"}


def reply_limit(request: Json) -> int | None:
    limit: int | None = request.get("generationConfig", {}).get("maxOutputTokens")
    return limit


def check(request: Json, context_tokens: int | None) -> None:
    # The context limit is from LiteLLM's table.
    fits = tokens_in(request) <= (context_tokens or 1_048_576)
    require(fits, "The input token count exceeds the maximum number of tokens allowed.")
    check_schemas(request)
    contents: list[Json] = [*request["contents"], {"parts": []}]
    for before, after in itertools.pairwise(contents):
        calls = [part for part in before["parts"] if "functionCall" in part]
        # FunctionResponse, in Google's SDK
        answers = [part for part in after["parts"] if "functionResponse" in part]
        require(len(calls) == len(answers), "Each function call needs one function response.")
        # docs.cloud.google.com/vertex-ai/generative-ai/docs/thought-signatures
        signed = not calls or calls[0].get("thoughtSignature")
        require(signed, "Function call is missing a thought_signature.")


def check_schemas(request: Json) -> None:
    """Gemini's `Schema` has one `type`, and no `const` or references.

    Sources: github.com/taylorwilsdon/google_workspace_mcp/issues/1099, and for a missing type
    github.com/google-gemini/gemini-cli/pull/5694.
    """
    for name, schema in offered_tools(request).items():
        for each in subschemas(schema) if schema else ():
            alone = "anyOf" not in each or len(each) == 1
            require(alone, f"{name}: when using any_of, it must be the only field set.")
            typed = isinstance(each.get("type"), str)
            require(typed, f"{name}: a schema didn't specify the schema type field.")
            require(not {"const", "$ref", "oneOf"} & each.keys(), f"{name}: unknown field.")
            require(each["type"] != "array" or "items" in each, f"{name}: items is missing.")
            words = all(isinstance(choice, str) for choice in each.get("enum", []))
            require(words, f"{name}: enum is only allowed for strings.")


def reply(turn: Turn) -> tuple[Json, list[Json]]:
    """The whole response, which is also the one event of its stream."""
    calls: list[Json] = [
        {"functionCall": {"name": prefix + tool, "args": json.loads(text)}}
        for _, prefix, tool, text in turn.calls()
    ]
    if calls:
        calls[0]["thoughtSignature"] = digest(turn.thought)
    content = {"role": "model", "parts": [{"text": turn.text}] * bool(turn.text) + calls}
    usage = {"promptTokenCount": turn.tokens.read, "candidatesTokenCount": turn.tokens.output}
    candidate = {"content": content, "finishReason": _FINISH_REASONS[turn.ending], "index": 0}
    whole = {"candidates": [candidate], "usageMetadata": usage}
    return whole, [whole]
