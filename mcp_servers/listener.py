"""Binds a server's HTTP port early, before anything slow starts, and then serves on it."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from rpent.api.protocol import AGENT_PATH, OPERATOR_PATH
from rpent.errors import BadInput
from rpent.rpc.access import (
    OPERATOR_TOKEN_VARIABLE,
    TOKEN_VARIABLE,
    new_token,
    require_token_beyond_loopback,
)
from rpent.rpc.directory import Listing, listed
from rpent.rpc.endpoint import Endpoint

if TYPE_CHECKING:
    from fastmcp import FastMCP

    from mcp_servers.agent import ToolHost

NO_TASK = "with no task"
"""The listed title of a server whose agent chooses the tasks."""


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise BadInput(
            f"Cannot listen on {host}:{port}: {error.strerror}. "
            "Give another port, or port 0 for a free one."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Listener:
    """The socket and tokens of one robot's agent and operator servers."""

    def __init__(self, address: str | None = None) -> None:
        """Listen at `HOST:PORT` or `PORT`, under `RPENT_TOKEN` if that is set.

        With no address, it takes a free loopback port and a random token. The operator's server
        shares the port, and always has a token of its own.
        """
        self.token: str | None = new_token()
        endpoint = Endpoint("http", "127.0.0.1", 0)
        if address is not None:
            port = address.removeprefix(":")
            endpoint = Endpoint.parse(f"127.0.0.1:{port}" if port.isdecimal() else address)
            self.token = os.environ.get(TOKEN_VARIABLE) or None
            require_token_beyond_loopback(endpoint.host, self.token, TOKEN_VARIABLE)
        # Taken out of the environment, so that no agent that this process starts inherits it.
        self.operator_token = os.environ.pop(OPERATOR_TOKEN_VARIABLE, "") or new_token()
        if self.operator_token == self.token:
            raise BadInput(f"{OPERATOR_TOKEN_VARIABLE} must differ from {TOKEN_VARIABLE}.")
        self.dashboard: str | None = None
        """The link to this server's own dashboard, to be listed with it."""
        self._listener = listen(endpoint.host, endpoint.port)

    @contextlib.asynccontextmanager
    async def open(self, server: FastMCP, host: ToolHost, robot: str) -> AsyncIterator[str]:
        """Serve, and list the server for this user's commands to find. Yields the URL."""
        from mcp_servers.http import Mount, serving
        from mcp_servers.operator import operator_server

        title = host.episode.run.tag if host.episode else NO_TASK
        mounts = [
            Mount(server, AGENT_PATH, self.token, TOKEN_VARIABLE),
            Mount(
                operator_server(host), OPERATOR_PATH, self.operator_token, OPERATOR_TOKEN_VARIABLE
            ),
        ]
        async with serving(mounts, self._listener) as url:
            listing = Listing(
                url=url,
                token=self.token,
                pid=os.getpid(),
                robot=robot,
                title=title,
                operator_token=self.operator_token,
                dashboard=self.dashboard,
                folder=str(host.episode.run.folder) if host.episode else None,
            )
            with listed(listing):
                yield url
