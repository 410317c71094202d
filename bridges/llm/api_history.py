"""Keeps the API loop's history small, and its images where each provider will show them."""

from typing import Any

Item = dict[str, Any]

KEPT_IMAGES = 6
_DROPPED = {"type": "input_text", "text": "[An older image is left out.]"}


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


def _parts(item: Item) -> list[Item]:
    parts = item.get("output") or item.get("content")
    return parts if isinstance(parts, list) else []


def _is_image(part: Item) -> bool:
    return part.get("type") == "input_image"
