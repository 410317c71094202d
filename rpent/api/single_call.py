"""One tool call in one HTTP request, for a shell. An MCP library takes a second to import."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2

from rpent.api.locating import CONNECT_TIMEOUT_S, cannot_connect, locate_agent
from rpent.api.protocol import IMAGES_KEY, MAX_EVENT_BYTES, error_of
from rpent.errors import Fault, describe
from rpent.files.jsonfiles import dumps
from rpent.rpc.access import is_loopback

# The first version of MCP in which a call needs no handshake before it.
_PROTOCOL = "2026-07-28"


def call_once(
    url: str | None, tool: str, arguments: Mapping[str, Any], *, images: bool = True
) -> tuple[dict[str, Any], list[bytes]]:
    """A tool's JSON and images. An error result is raised as the `RpentError` that it was."""
    url, token = locate_agent(url)
    meta = {
        "io.modelcontextprotocol/protocolVersion": _PROTOCOL,
        "io.modelcontextprotocol/clientCapabilities": {},
        IMAGES_KEY: images,
    }
    try:
        message = _post(url, token, {"name": tool, "arguments": arguments, "_meta": meta})
    except (httpx2.ConnectError, httpx2.ConnectTimeout, ValueError) as error:
        raise cannot_connect(url, describe(error)) from error
    except httpx2.HTTPError as error:
        raise Fault(f"The server was lost during {tool}: {describe(error)}") from error
    if not isinstance(message, dict) or "result" not in message:
        raise cannot_connect(url, f"it answered {json.dumps(message):.300}")
    result = message["result"]
    text = next(block["text"] for block in result["content"] if block["type"] == "text")
    if result.get("isError"):
        raise error_of(text, result.get("_meta"))
    pictures = [block for block in result["content"] if block["type"] == "image"]
    return json.loads(text), [base64.b64decode(block["data"]) for block in pictures]


def _post(url: str, token: str | None, params: dict[str, Any]) -> Any:
    """The server's last message. It answers with JSON, or with events if the call takes long."""
    name = base64.b64encode(params["name"].encode(errors="replace")).decode()
    headers = {
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
        "MCP-Protocol-Version": _PROTOCOL,
        "Mcp-Method": "tools/call",
        "Mcp-Name": f"=?base64?{name}?=",
    } | ({"Authorization": f"Bearer {token}"} if token else {})
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    address = urlsplit(url)
    direct = is_loopback(address.hostname or "")
    with httpx2.stream(
        "POST",
        url,
        content=dumps(request),
        headers=headers,
        timeout=httpx2.Timeout(CONNECT_TIMEOUT_S, read=None),
        trust_env=not direct,
        # Plain HTTP to this machine has no use for certificates, which are slow to load.
        verify=not (direct and address.scheme == "http"),
    ) as response:
        kind = response.headers.get("content-type", "").partition(";")[0]
        if kind == "application/json":
            return json.loads(response.read())
        if kind != "text/event-stream":
            return f"{response.status_code} {response.reason_phrase}"
        events = httpx2.EventSource(response, max_event_size=MAX_EVENT_BYTES)
        for message in (event.json() for event in events if event.data):
            if isinstance(message, dict) and "id" in message:
                return message
    raise httpx2.ReadError("It closed the connection.")
