"""The robots that a dashboard oversees, and the commands that a page may give them."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

from mcp_servers.listener import NO_TASK
from rpent.api.client import RobotClient, connected
from rpent.api.locating import locate_operator
from rpent.api.protocol import AGENT_PATH, OPERATOR_PATH
from rpent.errors import Fault, Refused, unknown
from rpent.rpc.directory import Listing, running_servers

COMMANDS = (
    "stop",
    "clear_stop",
    "enable_motion",
    "abort",
    "answer_request",
    "end_exploration",
    "steer",
)
LOST = (Fault, RuntimeError, TimeoutError)
"""The errors of a lost connection. RuntimeError comes when another call has already lost it."""

_STOP_TIMEOUT_S = 1.0


@dataclass(frozen=True)
class Server:
    """One running robot server that the dashboard can reach."""

    url: str
    title: str
    local: bool
    """Whether it is this user's server on this machine, so that its run folders can be read."""


class Servers:
    """Finds the running robot servers, connects to them as operator, and relays commands."""

    def __init__(self, url: str | None = None, pid: int | None = None) -> None:
        """This user's running servers, or only the one at `url`, or those of the process `pid`."""
        self._url = url and locate_operator(url)[0].removesuffix(OPERATOR_PATH) + AGENT_PATH
        self._pid = pid
        self._clients: list[tuple[str, RobotClient]] = []

    def all(self) -> list[Server]:
        listed = [
            Server(each.url, _title(each), local=True)
            for each in running_servers()
            if self._pid in (None, each.pid) and self._url in (None, each.url)
        ]
        return listed or ([Server(self._url, self._url, local=False)] if self._url else [])

    @contextlib.asynccontextmanager
    async def connection(self, url: str) -> AsyncIterator[RobotClient]:
        """Connect as operator. The client is kept for stops, which then need no new connection."""
        async with connected(url, operator=True) as client:
            self._clients.append((url, client))
            try:
                yield client
            finally:
                self._clients.remove((url, client))

    async def command(self, url: str, tool: str, arguments: Mapping[str, Any]) -> None:
        if tool not in COMMANDS:
            raise unknown("command", tool, COMMANDS)
        ready = next((client for at, client in self._clients if at == url), None)
        if tool == "stop" and ready is not None:
            # A repeated stop is harmless, so a failed or slow one is retried on a new connection.
            with contextlib.suppress(*LOST):
                await asyncio.wait_for(ready.call(tool, arguments, images=False), _STOP_TIMEOUT_S)
                return
        if url not in [server.url for server in self.all()]:
            raise Refused("That robot's server is not running.")
        async with connected(url, operator=True) as client:
            await client.call(tool, arguments, images=False)


def _title(listing: Listing) -> str:
    """A server's label. One that began with no task runs many, so it gets only its robot's name."""
    if listing.title == NO_TASK:
        return listing.robot
    return f"{listing.robot} {listing.title.removeprefix(f'{listing.robot}_')}"
