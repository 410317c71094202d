"""Counts a request's tokens, and how many of them each provider's cache would hold.

Text is taken as four characters a token, and an image as a token for each 28 by 28 pixels. Entries
of the cache never expire here.
"""

from __future__ import annotations

import base64
import functools
import io
import itertools
import math
from collections.abc import Iterator
from typing import Any

from PIL import Image

from bridges.llm.scripted.script import Json, Tokens, digest, nodes, unmarked

# skills/claude-api/shared/prompt-caching.md in github.com/anthropics/skills
_LOOKBACK_BLOCKS = 20
# developers.openai.com/api/docs/guides/prompt-caching
_LEAST_CACHED_TOKENS, _CACHE_STEP_TOKENS = 1024, 128


class Meter:
    """The prefixes that earlier requests have left in the cache."""

    def __init__(self) -> None:
        self._cache: set[str] = set()

    def count(self, request: Json, output: int, *, by_marks: bool) -> Tokens:
        """Anthropic caches `by_marks`. OpenAI caches every prefix, under the request's key."""
        blocks = list(request_blocks(request))
        sizes = list(itertools.accumulate(map(tokens_in, blocks)))
        first = digest([request.get(key) for key in ("model", "thinking", "prompt_cache_key")])
        _, *prefixes = itertools.accumulate(blocks, lambda a, b: digest([a, b]), initial=first)
        held = [index for index, prefix in enumerate(prefixes) if prefix in self._cache]
        if not by_marks:
            self._cache.update(prefixes)
            cached = sizes[held[-1]] // _CACHE_STEP_TOKENS * _CACHE_STEP_TOKENS if held else 0
            return Tokens(sizes[-1], output, cached if cached >= _LEAST_CACHED_TOKENS else 0)
        marks = [index for index, block in enumerate(blocks) if "cache_control" in block]
        self._cache.update(prefixes[mark] for mark in marks)
        found = [sizes[i] for i in held if any(0 <= mark - i < _LOOKBACK_BLOCKS for mark in marks)]
        cached = max(found, default=0)
        return Tokens(sizes[-1], output, cached, sizes[marks[-1]] - cached if marks else 0)


def request_blocks(request: Json) -> Iterator[Json]:
    """What the model reads, in order: the tools, the prompt, and each block of each message."""
    yield from request.get("tools", [])
    yield from _blocks(request.get("system") or request.get("instructions") or [])
    for message in request.get("messages") or request.get("input") or request.get("contents", []):
        if message.keys() == {"role", "content"}:
            yield from (each | {"role": message["role"]} for each in _blocks(message["content"]))
        else:
            yield message


def images_in(tree: Any) -> Iterator[str]:
    """The base64 of each image, in any provider's form."""
    for node in nodes(tree):
        match node:
            case {"type": "base64", "data": data} | {"inlineData": {"data": data}}:
                yield data
            case {"type": "input_image", "image_url": url} | {"image_url": {"url": url}}:
                yield url.partition(";base64,")[2]


@functools.lru_cache(maxsize=256)
def image_size(data: str) -> tuple[int, int]:
    return Image.open(io.BytesIO(base64.b64decode(data))).size


def characters_in(tree: Any) -> int:
    """About the length of its JSON, without the time that it takes to write megabytes of it."""
    if isinstance(tree, dict):
        return sum(len(key) + 4 + characters_in(value) for key, value in tree.items())
    return (
        sum(map(characters_in, tree)) + len(tree) if isinstance(tree, list) else len(str(tree)) + 2
    )


def tokens_in(tree: Any) -> int:
    images = list(images_in(tree))
    text = characters_in(unmarked(tree)) - sum(map(len, images))
    patches = (math.prod(math.ceil(side / 28) for side in image_size(data)) for data in images)
    return text // 4 + sum(patches)


def _blocks(content: str | list[Json] | None) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]
