"""The agent's server: a toolkit's tools over MCP, each call passed to the gate."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from fastmcp import FastMCP
from fastmcp.server.dependencies import get_context
from fastmcp.server.providers import Provider
from fastmcp.tools import Tool as McpTool
from fastmcp.tools import ToolResult
from mcp_types import ImageContent, TextContent, ToolAnnotations
from pydantic import PrivateAttr

from mcp_servers import SERVER_NAME
from mcp_servers.http import client_has_left
from rpent.api.protocol import ERROR_KEY, IMAGES_KEY
from rpent.episode.caller import Caller
from rpent.episode.episode import Episode
from rpent.errors import RpentError, kind_of
from rpent.files.jsonfiles import dumps
from rpent.tool import Reply, Tool
from rpent.toolkit import Toolkit
from rpent.version import __version__

_WATCH_EVERY_S = 0.01
_PROGRESS_EVERY_S = 0.25
# An event loop that used less CPU time than this between two looks had no requests to read.
_IDLE_CPU_S = 0.002
# More reading tools at once would hold the GIL against the event loop, which must be free to
# receive a `stop`.
_READS_AT_ONCE = 3
_STOPS = ("stop", "abort")
_THREADS = ThreadPoolExecutor(max_workers=64, thread_name_prefix="tool")


class ToolHost(Protocol):
    """What the server needs of a `Gate`."""

    toolkit: Toolkit

    @property
    def episode(self) -> Episode | None:
        """The episode that calls go to now, if there is one."""

    def call(
        self, name: str, arguments: Mapping[str, Any], caller: Caller | None = None
    ) -> Reply: ...


def agent_server(host: ToolHost, prompt: str) -> FastMCP:
    tools = HostedTools(host, _THREADS, _READS_AT_ONCE)
    server = FastMCP(SERVER_NAME, prompt, version=__version__, providers=[tools])

    @server.prompt
    def task() -> str:
        """How to carry out this robot's task with the tools."""
        return prompt

    return server


class HostedTools(Provider):
    """The FastMCP provider that lists a host's current tools and runs each call in a thread."""

    def __init__(
        self, host: ToolHost, threads: ThreadPoolExecutor = _THREADS, reads_at_once: int = 0
    ) -> None:
        """Reads beyond `reads_at_once`, unless that is 0, wait for their turn."""
        super().__init__()
        self._host, self._threads = host, threads
        self._reading = asyncio.Semaphore(reads_at_once) if reads_at_once else None

    def _start(self, name: str, arguments: Mapping[str, Any], caller: Caller) -> Future[Reply]:
        """A stop gets a thread of its own, so that it waits for no other call."""
        threads = ThreadPoolExecutor(1) if name in _STOPS else self._threads
        return threads.submit(self._host.call, name, arguments, caller)

    async def _list_tools(self) -> Sequence[McpTool]:
        return [self._describe(tool) for tool in self._host.toolkit.listed()]

    async def _get_tool(self, name: str, version: object = None) -> McpTool:
        """Send even an unknown name to the gate, which suggests the nearest real one."""
        if name in self._host.toolkit:
            return self._describe(self._host.toolkit.get(name))
        return _GatedTool(name="unlisted", parameters={}).bind(self._start, name)

    def _describe(self, tool: Tool) -> McpTool:
        return _GatedTool(
            name=tool.name,
            description=tool.description,
            parameters=self._host.toolkit.listed_schema(tool),
            annotations=ToolAnnotations(
                read_only_hint=tool.effect == "reads",
                destructive_hint=tool.effect in ("moves", "runs"),
                open_world_hint=False,
            ),
        ).bind(self._start, tool.name, self._reading if tool.effect == "reads" else None)


class _GatedTool(McpTool):
    _start: Callable[..., Future[Reply]] = PrivateAttr()
    _asked: str = PrivateAttr()
    _turns: asyncio.Semaphore | None = PrivateAttr()

    def bind(
        self,
        start: Callable[..., Future[Reply]],
        asked: str,
        turns: asyncio.Semaphore | None = None,
    ) -> _GatedTool:
        self._start, self._asked, self._turns = start, asked, turns
        return self

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        async with self._turns or contextlib.nullcontext():
            return await self._run_in_thread(arguments)

    async def _run_in_thread(self, arguments: dict[str, Any]) -> ToolResult:
        request = get_context().request_context
        meta = dict(request.meta or {}) if request else {}
        caller = Caller(wants_images=meta.get(IMAGES_KEY) is not False)
        work = asyncio.wrap_future(self._start(self._asked, arguments, caller))
        try:
            await _accompany(work, caller, self._asked)
            return to_result(work.result())
        except RpentError as error:
            return to_error(error)
        finally:
            # The thread cannot be cancelled, but it stops the robot and records what happened.
            caller.stop("cancelled")
            work.cancel()


async def _accompany(work: asyncio.Future[Reply], caller: Caller, name: str) -> None:
    """Wait for a call. Report its progress, and stop it if its client goes away."""
    started = reported = caller.heard_at = time.monotonic()
    cpu_s = time.thread_time()
    while not (await asyncio.wait([work], timeout=_WATCH_EVERY_S))[0]:
        before, cpu_s = cpu_s, time.thread_time()
        if cpu_s - before < _IDLE_CPU_S:
            caller.heard_at = time.monotonic()
        if client_has_left():
            caller.stop("cancelled")
        elif time.monotonic() - reported >= _PROGRESS_EVERY_S:
            reported = time.monotonic()
            message = f"{name}: {caller.status}" if caller.status else name
            with contextlib.suppress(Exception):
                await get_context().report_progress(round(reported - started, 2), None, message)


def to_error(error: RpentError) -> ToolResult:
    text = TextContent(type="text", text=dumps({"error": str(error)}))
    return ToolResult([text], meta={ERROR_KEY: kind_of(error)}, is_error=True)


def to_result(reply: Reply) -> ToolResult:
    """A reply as JSON text and images. With structured content, clients drop one or the other."""
    images = [
        ImageContent(type="image", data=base64.b64encode(image).decode(), mime_type="image/jpeg")
        for image in reply.images
    ]
    return ToolResult([TextContent(type="text", text=dumps(reply.data)), *images])
