"""Writes scripts for the scripted model, and reads the requests that it recorded."""

import json
import re

from bridges.llm.scripted import meter
from bridges.llm.scripted.script import unmarked
from bridges.llm.scripted_model import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    ScriptedError,
    ScriptedModel,
    ScriptedReply,
    offered_tools,
)

__all__ = [
    "INPUT_TOKENS",
    "OUTPUT_TOKENS",
    "ScriptedError",
    "ScriptedModel",
    "ScriptedReply",
    "offered_tools",
]


def calls(tool, /, **arguments):
    return ScriptedReply(calls=[(tool, arguments)])


def images_in(node):
    """The base64 of each image."""
    return list(meter.images_in(node))


def extends(request, earlier):
    """Whether a request begins with all that an earlier one held, apart from cache marks."""
    new, old = (unmarked(list(meter.request_blocks(each))) for each in (request, earlier))
    return len(new) > len(old) and new[: len(old)] == old


def text_in(request):
    """Every string of a request, less its images."""
    text = json.dumps(request, ensure_ascii=False).replace('\\"', '"')
    return re.sub(r"[A-Za-z0-9+/=]{1000,}", "", text)
