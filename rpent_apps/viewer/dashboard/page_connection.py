"""One open page. It answers each report with its wishes, which is also its heartbeat."""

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
"""A page that has not answered after this long is gone."""

_REPORT_EVERY_S = 0.15


class PageRequest(BaseModel):
    """A page's reply to each status report: what it wants to be sent next."""

    server: str | None = None
    """The robot to follow. With none, or one that has ended, it is the first."""
    cameras: bool = False
    watch: str | None = None
    """The robot over which the page keeps watch."""


class PageConnection:
    """The WebSocket of one open page. It sends status reports and receives `PageRequest`s."""

    def __init__(self, page: WebSocket, servers: Servers, library: RunIndex) -> None:
        self.closing = False
        """Set to tell the page that the dashboard is about to end."""
        self._page, self._servers, self._library = page, servers, library
        self._wishes = PageRequest()
        self._running: list[Server] = []

    async def hold(self) -> None:
        """Report until the page goes away, which is raised."""
        await self._listen()
        while True:
            if (server := self._choose()) is None:
                await self._report({"link": "none"})
                continue
            follower = RobotMonitor(server, self._servers, self._library)
            async with follower.following():
                while self._choose() == server:
                    follower.films = self._wishes.cameras
                    if self._wishes.watch == server.url:
                        follower.keeps_watch.set()
                    await self._report(follower.report())

    def _choose(self) -> Server | None:
        self._running = self._servers.all()
        wished = (server for server in self._running if server.url == self._wishes.server)
        return next(wished, next(iter(self._running), None))

    async def _report(self, robot: dict[str, Any]) -> None:
        about = {"servers": list(map(asdict, self._running)), "closing": self.closing}
        async with asyncio.timeout(PATIENCE_S):
            await self._page.send_text(dumps(about | robot))
        await self._listen()
        await asyncio.sleep(_REPORT_EVERY_S)

    async def _listen(self) -> None:
        async with asyncio.timeout(PATIENCE_S):
            self._wishes = PageRequest.model_validate_json(await self._page.receive_text())
