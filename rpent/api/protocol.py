"""The paths and `_meta` keys that our MCP servers and clients agree on."""

import json
from collections.abc import Mapping
from typing import Any

from rpent.errors import RpentError, from_kind

AGENT_PATH, OPERATOR_PATH = "/mcp", "/operator/mcp"
IMAGES_KEY = "rpent/images"
"""In a request's `_meta`: false asks for a result with no images, so nothing is rendered."""
ERROR_KEY = "rpent/error"
"""In an error result's `_meta`: "bad_input", "refused" or "fault"."""

MAX_EVENT_BYTES = 32 * 2**20
"""The largest result that a client takes from an event stream."""

HEARTBEAT_TIMEOUT_S = 5.0
"""How long an operator's client that keeps watch may be silent before the robot is stopped."""


def error_of(text: str, meta: Mapping[str, Any] | None) -> RpentError:
    """The error that the server met, from an error result's text and `_meta`."""
    kind = (meta or {}).get(ERROR_KEY)
    return from_kind(kind, json.loads(text)["error"] if kind else text)
