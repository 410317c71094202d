"""Calls `attend` or `keep_watch` with heartbeats, by which the server knows that we still run."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from typing import Literal

from bridges.tasks import running
from rpent.api.client import RobotClient
from rpent.api.protocol import HEARTBEAT_TIMEOUT_S
from rpent.errors import Fault
from rpent.tool import Reply

_EVERY_S = 1.0


async def call_with_heartbeat(
    client: RobotClient,
    tool: Literal["attend", "keep_watch"],
    timeout_s: float = HEARTBEAT_TIMEOUT_S,
) -> Reply:
    """Call the tool. If this process then hangs for `timeout_s`, the server stops the robot."""
    watch = {"watch_id": secrets.token_hex(8)}

    async def beat() -> None:
        # The call itself reports a lost connection.
        with contextlib.suppress(Fault, RuntimeError):
            while True:
                await asyncio.sleep(_EVERY_S)
                await client.call("heartbeat", watch, images=False)

    async with running(beat()):
        return await client.call(tool, watch | {"timeout_s": timeout_s}, images=False)
