"""The API loop's history, which only grows until the model's context is full."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from rpent.files.jsonfiles import dumps

Item = dict[str, Any]

KEPT_IMAGES = 6
_DROPPED = {"type": "input_text", "text": "[An older image is left out.]"}

_LINE_CHARS = 400
_LOG_CHARS = 20_000
_RESTART = (
    "Your context was full, so the conversation so far is replaced by this log. The episode goes "
    "on, and the scene is as you left it."
)


def compacted(history: list[Item], told: Sequence[str]) -> list[Item]:
    """A new conversation of one message: what the user has `told`, a log, and the last result.

    Every provider allows this, since no thinking is replayed after an edit. It needs no request, so
    it works when the old conversation no longer fits. The log is at most a quarter as long as the
    old text.
    """
    drop_old_images(history, keep=0)
    images = [part for item in history for part in _parts(item) if _is_image(part)]
    lines = list(_log(history))
    room = min(sum(len(_text(item)) for item in history) // 4, _LOG_CHARS)
    kept: list[str] = []
    while lines and (room := room - len(lines[-1])) > 0:
        kept.insert(0, lines.pop())
    log = "\n".join([f"({len(lines)} earlier lines are left out.)"] * bool(lines) + kept)
    results = [_text(item) for item in history if item.get("type") == "function_call_output"]
    last = [f"The last result in full: {text}" for text in results[-1:]]
    text = "\n\n".join([*told, _RESTART, log, *last])
    return [
        {"role": "user", "content": [{"type": "input_text", "text": text}, *images[-KEPT_IMAGES:]]}
    ]


def drop_old_images(history: list[Item], keep: int = KEPT_IMAGES) -> None:
    """Replace all but the latest `keep` images with a note. Those not yet sent are kept."""
    unseen = True
    for item in reversed(history):
        unseen = unseen and item.get("type") != "function_call" and item.get("role") != "assistant"
        parts = _parts(item)
        for index in reversed(range(len(parts))):
            if _is_image(parts[index]):
                keep -= 1
                if keep < 0 and not unseen:
                    parts[index] = dict(_DROPPED)


def move_images_to_messages(history: list[Item]) -> None:
    """Chat Completions allows no image in a tool's result, so they follow in a user message."""
    moved: list[Item] = []
    for item in history:
        if item.get("type") == "function_call_output" and (parts := _parts(item)):
            if images := list(filter(_is_image, parts)):
                moved += [{"type": "input_text", "text": f"Images of {item['call_id']}:"}, *images]
            item["output"] = "\n".join(part["text"] for part in parts if not _is_image(part))
    if moved:
        history.append({"role": "user", "content": moved})


def _log(history: list[Item]) -> Iterator[str]:
    """A short line for each thing that the model said or called, and for each new outcome."""
    latest = None
    for item in history:
        text, lines = _text(item), []
        if item.get("role") == "user":
            lines = text.partition(f"{_RESTART}\n\n")[2].partition("\n\n")[0].splitlines()
        elif item.get("role") == "assistant":
            lines = [f"You said: {text}"]
        elif item.get("type") == "function_call":
            lines = [f"You called {item['name']} {item['arguments']}"]
        elif item.get("type") == "function_call_output":
            with contextlib.suppress(ValueError, KeyError, TypeError):
                text = dumps(json.loads(text)["log"]["result"])
            lines, latest = [f"Result: {text}"] * (text != latest), text
        yield from (" ".join(line.split())[:_LINE_CHARS] for line in lines)


def _text(item: Item) -> str:
    body = item.get("output") or item.get("content") or ""
    return body if isinstance(body, str) else "".join(part.get("text", "") for part in body)


def _parts(item: Item) -> list[Item]:
    parts = item.get("output") or item.get("content")
    return parts if isinstance(parts, list) else []


def _is_image(part: Item) -> bool:
    return part.get("type") == "input_image"
