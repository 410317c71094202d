"""The rules that OpenAI's two APIs share. Pages are under developers.openai.com/api/docs/."""

from __future__ import annotations

import re

from bridges.llm.scripted.meter import characters_in, images_in, tokens_in
from bridges.llm.scripted.script import Json, offered_tools, require, subschemas


def gpt_version(request: Json) -> tuple[int, int]:
    """(5, 6) for gpt-5.6-sol, and (0, 0) for a model that is not OpenAI's."""
    found = re.match(r"gpt-(\d+)(?:\.(\d+))?", request["model"])
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def check_common(request: Json, limit: int | None, context_tokens: int | None) -> None:
    # guides/reasoning, with the limits of LiteLLM's table
    require((limit or 0) <= 128_000, "This model supports at most 128000 completion tokens.")
    fits = tokens_in(request) <= (context_tokens or 922_000)
    require(fits, "Your input exceeds the context window.", code="context_length_exceeded")
    # guides/images-vision
    require(len(list(images_in(request))) <= 1500, "Too many images in the request.")
    require(characters_in(request) <= 512e6, "The request is too large.", 413)
    # As OpenAI answers in github.com/streamnative/streamnative-mcp-server/issues/26
    for name, schema in offered_tools(request).items():
        require(re.fullmatch(r"[\w-]+", name), f"Invalid tool name {name!r}.")
        if schema is not None:
            problem = f"Invalid schema for function {name!r}"
            plain = schema.get("type") == "object" and not {"anyOf", "oneOf"} & schema.keys()
            require(plain, f"{problem}: it must be an object, with no union at the top level.")
            arrays = [each for each in subschemas(schema) if each.get("type") == "array"]
            require(
                all("items" in each for each in arrays), f"{problem}: array schema missing items."
            )
