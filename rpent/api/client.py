"""An MCP client of an rpent server, for commands and for planners that are plain code."""

from __future__ import annotations

import base64
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2
from fastmcp import Client
from fastmcp.client.transports import StreamableHttpTransport
from mcp import MCPError
from mcp_types import ImageContent, TextContent

from rpent.api.locating import CONNECT_TIMEOUT_S, cannot_connect, locate_agent, locate_operator
from rpent.api.protocol import IMAGES_KEY, MAX_EVENT_BYTES, error_of
from rpent.errors import Fault, describe
from rpent.rpc.access import OPERATOR_TOKEN_VARIABLE, TOKEN_VARIABLE, is_loopback
from rpent.tool import Reply

_LOST = (MCPError, httpx2.HTTPError)


class RobotClient:
    """Calls a server's tools over an open MCP connection, asynchronously."""

    def __init__(self, mcp: Client[Any], on_progress: Callable[[str], None] | None = None) -> None:
        self.mcp = mcp
        self._on_progress = on_progress

    async def call(
        self, tool: str, arguments: Mapping[str, Any] | None = None, *, images: bool = True
    ) -> Reply:
        """Call a tool. An error result is raised as the `RpentError` that the server met."""
        try:
            result = await self.mcp.call_tool_mcp(
                tool,
                dict(arguments or {}),
                progress_handler=self._progress,
                meta=None if images else {IMAGES_KEY: False},
            )
        except _LOST as error:
            raise Fault(f"The server was lost during {tool}: {describe(error)}") from error
        text = next(block.text for block in result.content if isinstance(block, TextContent))
        if result.is_error:
            raise error_of(text, result.meta)
        pictures = [block for block in result.content if isinstance(block, ImageContent)]
        return Reply(json.loads(text), [base64.b64decode(block.data) for block in pictures])

    async def _progress(self, progress: float, total: float | None, message: str | None) -> None:
        if self._on_progress is not None and message:
            self._on_progress(message)


def http_transport(url: str, token: str | None) -> StreamableHttpTransport:
    """A transport that keeps loopback traffic away from any proxy."""
    direct = is_loopback(urlsplit(url).hostname or "")

    def make_client(**settings: Any) -> httpx2.AsyncClient:
        settings["timeout"] = httpx2.Timeout(CONNECT_TIMEOUT_S, read=None)
        return httpx2.AsyncClient(**settings, trust_env=not direct)

    return StreamableHttpTransport(
        url,
        headers={"Authorization": f"Bearer {token}"} if token else None,
        httpx_client_factory=make_client,  # type: ignore[arg-type]
        max_sse_event_size=MAX_EVENT_BYTES,
    )


@contextlib.asynccontextmanager
async def connected(
    url: str | None = None, *, operator: bool = False
) -> AsyncIterator[RobotClient]:
    """A client of the server at `url`, or of the only one that this user has running.

    With `operator`, it is a client of that robot's operator server.
    """
    url, token = locate_operator(url) if operator else locate_agent(url)
    variable = OPERATOR_TOKEN_VARIABLE if operator else TOKEN_VARIABLE
    stack = contextlib.AsyncExitStack()
    try:
        client = Client(http_transport(url, token), init_timeout=CONNECT_TIMEOUT_S)
        await stack.enter_async_context(client)
    except Exception as error:
        raise cannot_connect(url, describe(error), variable) from error
    try:
        yield RobotClient(client)
    except _LOST as error:
        raise Fault(f"The server at {url} was lost: {describe(error)}") from error
    finally:
        # Closing raises the loss of a connection again, which would hide the call's own error.
        with contextlib.suppress(*_LOST):
            await stack.aclose()
