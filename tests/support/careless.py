"""What the tests of careless use share."""

import contextlib
import json
import threading

from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from rpent.api.client import RobotClient
from tests.support.processes import RPENT, environment, until

CRAWL = {"xyz": [0.1, 0.2, 0.35], "step_clip": 0.001, "max_steps": 1000}
"""A move in the demo scene that takes hundreds of control steps."""
NEARBY = [-0.12, 0.02, 0.28]


def strict_lines(path):
    """A JSON Lines file, read by a parser that knows no NaN."""

    def refuse(word):
        raise AssertionError(f"{word} in {path}")

    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line, parse_constant=refuse) for line in lines]


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


async def under_way(folder, since=0):
    """Wait until the robot has made a few more control steps."""
    await until(lambda: count_lines(folder / "actions.jsonl") > since + 3)


@contextlib.contextmanager
def paused_at(episode, tick):
    """Hold the next motion inside this control step. Yields `arrived` and `resume` events."""
    arrived, resume, count = threading.Event(), threading.Event(), 0
    real = episode.robot.tick

    def held(setpoints):
        nonlocal count
        count += 1
        if count == tick:
            arrived.set()
            resume.wait(120)
        return real(setpoints)

    episode.robot.tick = held
    try:
        yield arrived, resume
    finally:
        resume.set()
        episode.robot.tick = real


@contextlib.asynccontextmanager
async def over_stdio(folder, flags, **variables):
    """`rpent serve` as an agent starts it, and an MCP client of it."""
    words = [*RPENT[1:], "serve", *flags, "--output-dir", str(folder)]
    transport = StdioTransport(RPENT[0], words, environment(**variables), keep_alive=False)
    async with Client(transport, init_timeout=180) as mcp:
        yield RobotClient(mcp)
