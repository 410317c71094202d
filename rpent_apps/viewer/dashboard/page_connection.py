"""Sends status reports to one open page. The page's reply to each is also its heartbeat."""

from __future__ import annotations

import asyncio
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel
from starlette.websockets import WebSocket

from rpent.files.jsonfiles import dumps
from rpent_apps.viewer.dashboard.robot_monitor import RobotMonitor
from rpent_apps.viewer.dashboard.run_index import RunIndex
from rpent_apps.viewer.dashboard.servers import Server, Servers

PATIENCE_S = 5.0
"""A page that has not replied within this time counts as closed."""

_REPORT_EVERY_S = 0.15


class PageRequest(BaseModel):
    """A page's reply to each status report: what it wants to be sent next."""

    server: str | None = None
    """The URL of the robot to show. If it is None or has ended, the first robot is shown."""
    cameras: bool = False
    watch: str | None = None
    """The URL of the robot that is to stop if this page closes."""


class PageConnection:
    """The WebSocket of one open page. It sends status reports and receives `PageRequest`s."""

    def __init__(self, page: WebSocket, servers: Servers, library: RunIndex) -> None:
        self.closing = False
        """Set to tell the page that the dashboard is about to end."""
        self._page, self._servers, self._runs = page, servers, library
        self._request = PageRequest()
        self._running: list[Server] = []

    async def hold(self) -> None:
        """Send reports until the page disconnects or times out, which raises."""
        await self._listen()
        while True:
            if (server := self._choose()) is None:
                await self._report({"link": "none"})
                continue
            monitor = RobotMonitor(server, self._servers, self._runs)
            async with monitor.following():
                while self._choose() == server:
                    monitor.films = self._request.cameras
                    if self._request.watch == server.url:
                        monitor.keeps_watch.set()
                    await self._report(monitor.report())

    def _choose(self) -> Server | None:
        self._running = self._servers.all()
        asked = (server for server in self._running if server.url == self._request.server)
        return next(asked, next(iter(self._running), None))

    async def _report(self, robot: dict[str, Any]) -> None:
        about = {"servers": list(map(asdict, self._running)), "closing": self.closing}
        async with asyncio.timeout(PATIENCE_S):
            await self._page.send_text(dumps(about | robot))
        await self._listen()
        await asyncio.sleep(_REPORT_EVERY_S)

    async def _listen(self) -> None:
        async with asyncio.timeout(PATIENCE_S):
            self._request = PageRequest.model_validate_json(await self._page.receive_text())
