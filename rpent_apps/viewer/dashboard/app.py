"""The dashboard's routes, and the checks that keep other sites' pages away from them."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, NonNegativeInt, ValidationError
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketClose, WebSocketDisconnect

from rpent.errors import BadInput, RpentError, describe
from rpent.files.jsonfiles import dumps, parse_json
from rpent.files.validation import Model, validated
from rpent.records import VIDEO
from rpent.rpc.access import http_objection, token_matches
from rpent_apps.viewer import PAGE
from rpent_apps.viewer.content import DAMAGE
from rpent_apps.viewer.dashboard import page_connection, views
from rpent_apps.viewer.dashboard.render_queue import RenderQueue, check_renderable
from rpent_apps.viewer.dashboard.run_index import RunIndex, inside
from rpent_apps.viewer.dashboard.servers import Servers

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data:; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}

_WRONG_TOKEN = 4401
_LEAVE_S = 3.0


class _Command(BaseModel):
    server: str
    tool: str
    arguments: dict[str, Any] = {}


class _Query(BaseModel):
    id: str = ""
    """A folder's id in the `RunIndex`. No request names a path."""
    other: str = ""
    """The sweep that it is compared with."""
    events: NonNegativeInt = 0
    steps: NonNegativeInt = 0
    start: str | None = None
    """The `start` that came with the two offsets. It changes if the episode is run again."""
    step: NonNegativeInt = 0
    limit: NonNegativeInt = 100


class Dashboard:
    """The dashboard's web app: its page, its API and its WebSocket."""

    def __init__(
        self,
        servers: Servers,
        library: RunIndex,
        token: str,
        language: str,
        env_python: str | None = None,
    ) -> None:
        self._renderings = RenderQueue(env_python)
        self._servers, self._runs = servers, library
        self._token, self._language = token, language
        self._pages: set[page_connection.PageConnection] = set()

    def app(self, bound_host: str) -> ASGIApp:
        library = self._runs
        reads: dict[str, Callable[[_Query], Any]] = {
            "library": lambda asked: library.listing(asked.limit),
            "run": self._run,
            "images": lambda asked: views.images(library.folder(asked.id), asked.step),
            "sweep": lambda asked: views.sweep(library, asked.id),
            "comparison": lambda asked: views.comparison(library, asked.id, asked.other),
            "exploration": lambda asked: views.exploration(library, asked.id),
            "video": lambda asked: _video(library.folder(asked.id)),
        }
        routes = [
            Route("/", self._index),
            Mount("/page", StaticFiles(directory=PAGE)),
            WebSocketRoute("/live", self._live),
            Route("/api/command", self._command, methods=["POST"]),
            Route("/api/render", self._render, methods=["POST"]),
            *(Route(f"/api/{name}", _reading(read)) for name, read in reads.items()),
        ]
        app = Starlette(routes=routes, exception_handlers={RpentError: _failure})
        return _Guard(app, bound_host, self._token)

    async def take_leave(self) -> None:
        """Before closing, give each open page a moment to fetch the end of its run."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LEAVE_S):
                while self._pages:
                    for each in self._pages:
                        each.closing = True
                    await asyncio.sleep(0.05)

    async def _index(self, request: Request) -> Response:
        page = (PAGE / "dashboard.html").read_text(encoding="utf-8")
        return HTMLResponse(page.replace('lang="en"', f'lang="{self._language}"'))

    def _run(self, asked: _Query) -> dict[str, Any]:
        # Read first, so that a rendering which has ended comes with its video.
        rendering = self._renderings.state(self._runs.folder(asked.id))
        found = views.run(self._runs, asked.id, asked.events, asked.steps, asked.start)
        return found | {"rendering": rendering}

    async def _render(self, request: Request) -> Response:
        folder = await asyncio.to_thread(self._runs.folder, (await _body(_Query, request)).id)
        await asyncio.to_thread(check_renderable, folder)
        self._renderings.add(folder)
        return _json({})

    async def _command(self, request: Request) -> Response:
        command = await _body(_Command, request)
        await self._servers.command(command.server, command.tool, command.arguments)
        return _json({})

    async def _live(self, page: WebSocket) -> None:
        """Serve a page's WebSocket. Its first message is the token: a browser can set no header."""
        await page.accept()
        current = page_connection.PageConnection(page, self._servers, self._runs)
        try:
            with contextlib.suppress(WebSocketDisconnect, TimeoutError, ValidationError, KeyError):
                given = await asyncio.wait_for(page.receive_text(), page_connection.PATIENCE_S)
                if not token_matches(given, self._token):
                    await page.close(_WRONG_TOKEN)
                    return
                self._pages.add(current)
                await current.hold()
        finally:
            self._pages.discard(current)


class _Guard:
    """Middleware that requires the token under /api. The page's static files hold no data."""

    def __init__(self, app: ASGIApp, bound_host: str, token: str) -> None:
        self._app, self._host, self._token = app, bound_host, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        if objection := http_objection(self._host, headers.get("host", ""), headers.get("origin")):
            return _json({"error": objection}, 403) if scope["type"] == "http" else WebSocketClose()
        given = headers.get("authorization", "").removeprefix("Bearer ")
        if scope["path"].startswith("/api") and not token_matches(given, self._token):
            return _json({"error": "Open the link that the dashboard printed."}, 401)
        return None


async def _body(model: type[Model], request: Request) -> Model:
    text = (await request.body()).decode(errors="replace")
    return validated(model, parse_json(text, "The command"), "The command")


def _reading(read: Callable[[_Query], Any]) -> Callable[[Request], Response]:
    """A synchronous endpoint, which Starlette runs in a thread so that it cannot delay a stop."""

    def endpoint(request: Request) -> Response:
        asked = validated(_Query, dict(request.query_params), "The query")
        try:
            found = read(asked)
        except DAMAGE as error:
            raise BadInput(describe(error)) from error
        return found if isinstance(found, Response) else _json(found)

    return endpoint


def _video(folder: Path) -> Response:
    if not (path := inside(folder, VIDEO)).is_file():
        raise BadInput(f"{folder} has no video. `rpent report` makes it.")
    return FileResponse(path, media_type="video/mp4")


def _failure(request: Request, error: Exception) -> Response:
    return _json({"error": str(error)}, 400 if isinstance(error, BadInput) else 502)


def _json(value: Any, status: int = 200) -> Response:
    return Response(dumps(value), status, media_type="application/json")
