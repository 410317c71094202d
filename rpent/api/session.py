"""Drives a robot from ordinary Python. It is an MCP client, so every call passes the gate."""

from __future__ import annotations

import base64
import contextlib
import html
import io
import json
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from anyio.from_thread import start_blocking_portal
from PIL import Image

from rpent.api.client import connected
from rpent.api.server_process import served
from rpent.errors import BadInput, unknown
from rpent.files.jsonfiles import plain


@dataclass(frozen=True)
class Result:
    """What a tool returned. A notebook shows the pictures above the JSON."""

    data: dict[str, Any]
    images: list[Image.Image]

    def _repr_html_(self) -> str:
        tags = []
        for image in self.images:
            image.save(buffer := io.BytesIO(), "JPEG", quality=90)
            encoded = base64.b64encode(buffer.getvalue()).decode()
            tags.append(f'<img alt="" src="data:image/jpeg;base64,{encoded}">')
        return f"{' '.join(tags)}<pre>{html.escape(json.dumps(self.data, indent=1))}</pre>"


class RobotSession:
    """A connection to one robot's server. Each of its tools is a method.

    The client has a thread of its own, so this works inside a notebook's running event loop.
    """

    def __init__(
        self, url: str | None, owned: contextlib.ExitStack, output_dir: Path | None = None
    ) -> None:
        """`owned` is closed with the session."""
        self.output_dir = output_dir
        """The run folder, if `launch` was given a task."""
        self.images = True
        """Set it to False for results with no images, which saves rendering them."""
        with owned:
            self._portal = owned.enter_context(start_blocking_portal())
            client = self._portal.wrap_async_context_manager(connected(url))
            self._client = owned.enter_context(client)
            listed = self._portal.call(self._client.mcp.list_tools)
            self.tools = {tool.name: tool.description or "" for tool in listed}
            """Each tool's description, by its name."""
            self._close = weakref.finalize(self, owned.pop_all().close)

    def call(self, name: str, /, **arguments: Any) -> Result:
        """Run a tool to its end. Ctrl-C stops its motion.

        Raises `BadInput` for a wrong argument, `Refused` for what a limit forbids, and `Fault`
        when something has broken.
        """
        if not self._close.alive:
            raise BadInput("This session is closed. Call rpent.launch or rpent.connect again.")
        ask = partial(self._client.call, name, plain(arguments), images=self.images)
        pending = self._portal.start_task_soon(ask)
        try:
            reply = pending.result()
        finally:
            pending.cancel()
        return Result(reply.data, [Image.open(io.BytesIO(image)) for image in reply.images])

    def close(self) -> None:
        """Disconnect. A launched robot also ends its episode and completes its run folder."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Callable[..., Result]:
        tools = vars(self).get("tools", {})
        if name not in tools:
            raise _UnknownTool(str(unknown("tool", name, tools)))
        method = partial(self.call, name)
        method.__doc__ = tools[name]
        return method

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tools]


class _UnknownTool(BadInput, AttributeError):
    """An unknown tool's error. It is an `AttributeError` too, for `hasattr` and notebooks."""


def launch(robot: str, **flags: Any) -> RobotSession:
    """Start a robot's server in a process of its own, and return when the robot is ready.

    `flags` are those of `rpent serve`, with underscores: `suite="libero_goal", task=1`. The server
    ends with the session, or with this process.
    """
    with contextlib.ExitStack() as stack:
        listing = stack.enter_context(served(robot, flags))
        folder = Path(listing.folder) if listing.folder else None
        session = RobotSession(listing.url, stack.pop_all(), folder)
        stack.callback(session.close)
        if folder is not None:
            session.images = False
            session.view_env_state()
            session.images = True
        stack.pop_all()
    return session


def connect(url: str | None = None) -> RobotSession:
    """Join the server at `url`, or the only one that this user has running. It is left running."""
    return RobotSession(url, contextlib.ExitStack())
