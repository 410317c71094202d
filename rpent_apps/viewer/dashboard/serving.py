"""Runs the dashboard: for `rpent dashboard`, and as the program that `--dashboard` starts."""

from __future__ import annotations

import asyncio
import json
import os
import socket
import sys
from collections.abc import Awaitable
from pathlib import Path

from bridges.signals import on_ending_signal
from mcp_servers.http import listening
from rpent_apps.viewer.dashboard.app import Dashboard
from rpent_apps.viewer.dashboard.launch import Settings
from rpent_apps.viewer.dashboard.run_index import RunIndex
from rpent_apps.viewer.dashboard.servers import Servers


async def serve(listener: socket.socket, settings: Settings, until: Awaitable[object]) -> None:
    servers = Servers(url=settings.url, pid=os.getppid() if settings.beside else None)
    library = RunIndex(map(Path, settings.folders))
    dashboard = Dashboard(servers, library, settings.token, settings.language, settings.env_python)
    async with listening(dashboard.app(listener.getsockname()[0]), listener, websockets=True):
        await until
        await dashboard.take_leave()


async def until_signal() -> None:
    over = asyncio.Event()
    with on_ending_signal(over.set):
        await over.wait()


def main() -> None:
    """Serve on the socket in argv[1], with settings from standard input, until that closes."""
    listener = socket.socket(fileno=int(sys.argv[1]))
    settings = Settings(**json.loads(sys.stdin.readline()))
    asyncio.run(serve(listener, settings, asyncio.to_thread(sys.stdin.read)))


if __name__ == "__main__":
    main()
