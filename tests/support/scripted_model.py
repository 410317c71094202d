"""Writes scripts for the scripted model, and reads the requests that it recorded."""

import json
import re

from bridges.llm.scripted_model import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    ScriptedModel,
    ScriptedReply,
    offered_tools,
)

__all__ = ["INPUT_TOKENS", "OUTPUT_TOKENS", "ScriptedModel", "ScriptedReply", "offered_tools"]


def calls(tool, /, **arguments):
    return ScriptedReply(calls=[(tool, arguments)])


def images_in(node):
    """The base64 of each image block, in the form that its API gives to the model as an image."""
    if isinstance(node, list):
        return [image for item in node for image in images_in(item)]
    if not isinstance(node, dict) or node.get("role") == "tool":
        return []
    match node:
        case {"type": "image", "source": {"type": "base64", "data": data}}:
            return [data]
        case {"type": "input_image", "image_url": url} | {"image_url": {"url": url}}:
            return [url.partition(";base64,")[2]]
    return images_in(list(node.values()))


def text_in(request):
    """Every string of a request, less its images."""
    text = json.dumps(request, ensure_ascii=False).replace('\\"', '"')
    return re.sub(r"[A-Za-z0-9+/=]{1000,}", "", text)
