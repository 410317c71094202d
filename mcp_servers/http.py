"""Serves over HTTP, behind the token, Host and Origin checks."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.dependencies import get_http_request
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rpent.access import TOKEN_VARIABLE, http_objection, token_matches
from rpent.errors import Fault

MAX_REQUEST_BYTES = 4 * 2**20
_CONNECTION_KEY = "rpent.connection"


@dataclass
class _Connection:
    lost: bool = False


def client_has_left() -> bool:
    """Whether the HTTP connection that carries the current call has closed."""
    try:
        return bool(get_http_request().scope[_CONNECTION_KEY].lost)
    except (RuntimeError, KeyError):
        return False


@contextlib.asynccontextmanager
async def serving(
    server: FastMCP, listener: socket.socket, token: str | None
) -> AsyncIterator[str]:
    """Serve streamable HTTP on a listening socket for the length of the block. Yields the URL."""
    host, port = listener.getsockname()[:2]
    app = server.http_app(
        "/mcp", host_origin_protection=False, max_request_body_size=MAX_REQUEST_BYTES
    )
    config = uvicorn.Config(
        _Guard(app, host, token),
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=1,
    )
    # Streams that are still open at shutdown are cut on purpose.
    logging.getLogger("uvicorn.error").setLevel(logging.CRITICAL)
    web = _Uvicorn(config)
    task = asyncio.create_task(web.serve([listener]))
    try:
        while not web.started:
            if (await asyncio.wait([task], timeout=0.002))[0]:
                raise Fault(f"The HTTP server did not start: {task.exception()}")
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        yield f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}/mcp"
    finally:
        web.should_exit = True
        web.leaving.set()
        await task


class _Uvicorn(uvicorn.Server):
    """Stops at once when it has no client. Uvicorn's own pauses would add 0.15 s to an episode."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.leaving = asyncio.Event()

    async def main_loop(self) -> None:
        ticking = asyncio.create_task(super().main_loop())
        try:
            await self.leaving.wait()
        finally:
            ticking.cancel()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.connections or self.server_state.tasks:
            await super().shutdown(sockets)
            return
        for server in self.servers:
            server.close()
        await self.lifespan.shutdown()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the program, which has a robot to stop first."""
        yield


class _Guard:
    def __init__(self, app: ASGIApp, host: str, token: str | None) -> None:
        self._app = app
        self._host = host
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if refusal := self._refusal(Headers(scope=scope)):
            await refusal(scope, receive, send)
            return
        connection = scope[_CONNECTION_KEY] = _Connection()

        async def watched() -> Message:
            message = await receive()
            connection.lost |= message["type"] == "http.disconnect"
            return message

        await self._app(scope, watched, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        if objection := http_objection(self._host, headers.get("host", ""), headers.get("origin")):
            return JSONResponse({"error": objection}, 403)
        if not token_matches(headers.get("authorization", "").removeprefix("Bearer "), self._token):
            advice = f"Send the server's token as a Bearer token; for rpent, set {TOKEN_VARIABLE}."
            return JSONResponse({"error": advice}, 401)
        return None
