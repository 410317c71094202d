"""`rpent serve`"""

import asyncio
import contextlib
import os
import sys
from pathlib import Path
from typing import NoReturn

from bridges.cli.robot_flags import RobotName
from bridges.signals import on_ending_signal
from mcp_servers.door import Door
from prompts import episode_prompt
from rpent.episode import Episode
from rpent.errors import RpentError
from rpent.registry import RobotPackage, load_robot
from rpent.spec import RobotOptions


def command(
    *,
    robot: RobotName,
    options: RobotOptions,
    output_dir: Path | None = None,
    http: str | None = None,
    memory_dir: Path | None = None,
) -> NoReturn:
    """Run a robot's MCP server, on standard input and output by default.

    Args:
        output_dir: The run folder. Default: a new one under logs/.
        http: Serve streamable HTTP at HOST:PORT instead. Beyond loopback, set RPENT_TOKEN.
        memory_dir: A folder of notes that the agent may read.
    """
    package, door = load_robot(robot), Door(http)
    with Episode(package.get_env_spec(), options, output_dir, memory_dir=memory_dir) as episode:
        asyncio.run(_serve(package, episode, door, stdio=http is None))


async def _serve(package: RobotPackage, episode: Episode, door: Door, *, stdio: bool) -> NoReturn:
    # These take seconds to import, which the env process spends starting.
    from mcp_servers.agent import agent_server
    from rpent.gate import Gate

    gate = Gate(episode, package.get_toolkit())
    server = agent_server(gate, episode_prompt(episode))
    over = asyncio.Event()
    with on_ending_signal(over.set):
        async with door.open(server, gate, episode.spec.name) as url:
            where = "standard input and output" if stdio else url
            _tell(f"Serving {episode.run.tag} on {where}. The run folder is {episode.run.folder}")
            tasks = [asyncio.create_task(_watch_start(episode, None if stdio else over))]
            if stdio:
                tasks.append(asyncio.create_task(server.run_stdio_async(show_banner=False)))
                tasks[-1].add_done_callback(lambda _: over.set())
            await over.wait()
            failure = await _close(episode)
    # The thread that reads standard input cannot be cancelled, and would hold up a normal exit.
    os._exit(failure.exit_status if failure else 0)


async def _watch_start(episode: Episode, over: asyncio.Event | None) -> None:
    """A stdio server outlives a failed start, so that its tools can tell the agent why."""
    while not episode.ready.is_set():
        await asyncio.sleep(0.05)
    if episode.failure is None:
        _tell("The robot is ready.")
    elif over is not None:
        over.set()
    else:
        _tell(str(episode.failure))


async def _close(episode: Episode) -> RpentError | None:
    failure = episode.failure
    try:
        await asyncio.to_thread(episode.close)
    except RpentError as error:
        failure = failure or error
    if failure is not None:
        _tell(str(failure))
    return failure


def _tell(text: str) -> None:
    with contextlib.suppress(OSError):
        print(f"rpent: {text}", file=sys.stderr, flush=True)
