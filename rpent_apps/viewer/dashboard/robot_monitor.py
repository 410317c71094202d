"""Polls one robot's status and cameras for one page, and can stop the robot if the page closes."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

from bridges.heartbeat import call_with_heartbeat
from bridges.tasks import running
from rpent.api.client import RobotClient, connected
from rpent.api.protocol import HEARTBEAT_TIMEOUT_S
from rpent.errors import BadInput, Refused, RpentError
from rpent_apps.viewer.dashboard.run_index import RunIndex, data_url
from rpent_apps.viewer.dashboard.servers import LOST, Server, Servers

SILENCE_S = 3.0
"""A status that is older than this counts as stale."""

_LOOK_EVERY_S = 0.25
_RETRY_S = 0.5
_RECONNECT_AFTER_S = 10.0
_LONGEST_REST_S = 2.0
_REST_PER_RENDER = 2
"""Rest this many render times between pictures, since a simulator cannot step while it renders."""


class RobotMonitor:
    """Polls one robot's operator server for the status and camera images that a page shows."""

    def __init__(self, server: Server, servers: Servers, library: RunIndex) -> None:
        self.server = server
        self.films = False
        """Whether the page shows the cameras, so that their images are fetched."""
        self.keeps_watch = asyncio.Event()
        """Once this is set, leaving `following` stops the robot."""
        self._servers, self._runs = servers, library
        self._status: dict[str, Any] | None = None
        self._run: str | None = None
        self._problem: str | None = None
        self._heard_at: float | None = None
        self._filmed: tuple[object, float] | None = None
        """The scene that the latest pictures show, and when they were asked for."""
        self._news: dict[str, Any] = {}

    @contextlib.asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        async with running(self._follow()), running(self._keep_watch()):
            yield

    def report(self) -> dict[str, Any]:
        """The robot's current status, for the page. Each image is sent only once."""
        news, self._news = self._news, {}
        return {
            "server": self.server.url,
            "link": self._link(),
            "problem": self._problem,
            "status": self._status,
            "simulated": bool(self._status and self._status.get("simulated")),
            "run": self._run,
            "picture_age_s": self._picture_age_s(),
            **news,
        }

    def _link(self) -> str:
        if self._problem is not None:
            return "lost"
        if self._heard_at is None:
            return "connecting"
        return "up" if time.monotonic() - self._heard_at < SILENCE_S else "lost"

    def _picture_age_s(self) -> float | None:
        """The picture's age. A simulation's does not grow until its next control step."""
        if self._filmed is None or self._status is None or self._heard_at is None:
            return None
        scene, taken_at = self._filmed
        status = self._status
        frozen = status.get("simulated") and not status["fault"] and scene == _scene(status)
        return time.monotonic() - (self._heard_at if frozen else taken_at)

    async def _follow(self) -> None:
        while True:
            try:
                async with (
                    self._servers.connection(self.server.url) as client,
                    running(self._film(client)),
                ):
                    while True:
                        await asyncio.wait_for(self._look(client), _RECONNECT_AFTER_S)
                        await asyncio.sleep(_LOOK_EVERY_S)
            except (*LOST, BadInput) as error:
                self._problem = str(error) if isinstance(error, RpentError) else ""
            await asyncio.sleep(_RETRY_S)

    async def _look(self, client: RobotClient) -> None:
        """Fetch the status without images, since a step's rendered frame joins the record."""
        before = self._status or {}
        try:
            status = (await client.call("view_status", images=False)).data
        except Refused:
            self._status = None
        else:
            if (request := status["request"]) and request != before.get("request"):
                self._news["request_images"] = await _pictures(client, step=request["step"])
            if (folder := status.get("output_dir", "")) != before.get("output_dir"):
                local = folder and self.server.local
                self._run = self._runs.notice(Path(folder)) if local else None
                self._filmed, self._news["pictures"] = None, {"images": {}}
            self._status = status
        self._heard_at, self._problem = time.monotonic(), None

    async def _film(self, client: RobotClient) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S / 2)
            if not (self.films and (status := self._status) and self._is_worth_filming(status)):
                continue
            asked_at, pictures = time.monotonic(), {}
            with contextlib.suppress(*LOST):
                pictures = await _pictures(client)
            if pictures and status.get("output_dir") == (self._status or {}).get("output_dir"):
                self._filmed = _scene(status), asked_at
                self._news["pictures"] = {"images": pictures, "step": status["step"]}
            await asyncio.sleep(
                min(_REST_PER_RENDER * (time.monotonic() - asked_at), _LONGEST_REST_S)
            )

    def _is_worth_filming(self, status: Mapping[str, Any]) -> bool:
        if status["step"] is None or status["fault"]:
            return False
        if status.get("simulated"):
            return self._filmed is None or self._filmed[0] != _scene(status)
        return not status["moving"]

    async def _keep_watch(self) -> None:
        """Keep a `keep_watch` call open. The server stops the robot if it drops or falls silent."""
        await self.keeps_watch.wait()
        while True:
            with contextlib.suppress(*LOST, BadInput):
                async with connected(self.server.url, operator=True) as client:
                    await call_with_heartbeat(client, "keep_watch", HEARTBEAT_TIMEOUT_S)
            await asyncio.sleep(_RETRY_S)


def _scene(status: Mapping[str, Any]) -> object:
    return [status.get(key) for key in ("output_dir", "step", "control_steps")]


async def _pictures(client: RobotClient, **arguments: int) -> dict[str, str]:
    try:
        reply = await client.call("view_cameras", arguments)
    except BadInput:
        return {}
    return dict(zip(reply.data["cameras"], map(data_url, reply.images), strict=True))
