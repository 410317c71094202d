"""Serves over HTTP, behind the token, Host and Origin checks."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.dependencies import get_http_request
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rpent.errors import Fault
from rpent.files.input_limits import MAX_MCP_REQUEST_BYTES
from rpent.rpc.access import http_objection, token_matches
from rpent.rpc.endpoint import url_of

MAX_REQUEST_BYTES = MAX_MCP_REQUEST_BYTES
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


@dataclass(frozen=True)
class Mount:
    """An MCP server, its URL path, and the token that it requires."""

    server: FastMCP
    path: str
    token: str | None
    token_variable: str


@contextlib.asynccontextmanager
async def serving(mounts: Sequence[Mount], listener: socket.socket) -> AsyncIterator[str]:
    """Serve streamable HTTP on a listening socket for the length of the block.

    Yields the URL of the first mount, which also gets every path that is not another's.
    """
    host = listener.getsockname()[0]
    guards = {}
    async with contextlib.AsyncExitStack() as stack:
        for mount in mounts:
            app = mount.server.http_app(
                mount.path, host_origin_protection=False, max_request_body_size=MAX_REQUEST_BYTES
            )
            await stack.enter_async_context(_living(app))
            guards[mount.path] = _Guard(app, host, mount)

        async def route(scope: Scope, receive: Receive, send: Send) -> None:
            guard = guards.get(scope["path"].rstrip("/"), guards[mounts[0].path])
            await guard(scope, receive, send)

        yield await stack.enter_async_context(listening(route, listener)) + mounts[0].path


@contextlib.asynccontextmanager
async def _living(app: Starlette) -> AsyncIterator[None]:
    """Run an app's lifespan in its own task, so that it cannot wrap the caller's errors."""
    begun, over = asyncio.Event(), asyncio.Event()

    async def live() -> None:
        async with app.router.lifespan_context(app):
            begun.set()
            await over.wait()

    task = asyncio.create_task(live())
    task.add_done_callback(lambda _: begun.set())
    try:
        await begun.wait()
        yield
    finally:
        over.set()
        await task


@contextlib.asynccontextmanager
async def listening(
    app: ASGIApp, listener: socket.socket, *, websockets: bool = False
) -> AsyncIterator[str]:
    """Serve any app for the length of the block. Yields the root URL."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        ws="websockets-sansio" if websockets else "none",
        ws_per_message_deflate=False,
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
        yield url_of(listener)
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
    def __init__(self, app: ASGIApp, host: str, mount: Mount) -> None:
        self._app = app
        self._host = host
        self._mount = mount

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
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
        given = headers.get("authorization", "").removeprefix("Bearer ")
        if not token_matches(given, self._mount.token):
            variable = self._mount.token_variable
            advice = f"Send the server's token as a Bearer token; for rpent, set {variable}."
            return JSONResponse({"error": advice}, 401)
        return None
