"""`rpent serve`"""

import asyncio
import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from bridges.signals import on_ending_signal
from mcp_servers.listener import Listener
from prompts import episode_prompt, standing_prompt, with_memory
from rpent.episode.episode import Episode
from rpent.errors import RpentError
from rpent.heap import importing, reuse_freed_memory
from rpent.registry import load_robot
from rpent_apps.cli.robot_flags import OptionalTask, RobotName, SharedOptions
from rpent_apps.viewer.dashboard.launch import DashboardFlags, beside

if TYPE_CHECKING:
    from mcp_servers.agent import ToolHost


def command(
    *,
    robot: RobotName,
    options: OptionalTask,
    output_dir: Path | None = None,
    http: str | None = None,
    memory_dir: Path | None = None,
    page: DashboardFlags | None = None,
) -> NoReturn:
    """Run a robot's MCP server, on standard input and output by default.

    Leave out a simulated robot's suite, task and seed, and the agent chooses them with
    list_tasks and start_task.

    Args:
        output_dir: The run folder, or with no task the folder of run folders. Default: in logs/.
        http: Serve streamable HTTP at HOST:PORT instead. Beyond loopback, set RPENT_TOKEN.
        memory_dir: A folder of notes that the agent may read.
    """
    reuse_freed_memory()
    package, listener, stdio = load_robot(robot), Listener(http), http is None
    spec = package.get_env_spec()
    with beside(page, output_dir) as listener.dashboard:
        if isinstance(options, SharedOptions):
            from mcp_servers.task_selection import TaskSelector

            shared = options.model_dump(exclude_unset=True)
            selector = TaskSelector(spec, package.get_toolkit(), shared, output_dir, memory_dir)
            prompt = with_memory(standing_prompt(spec, shared, choosing=True), memory_dir)
            asyncio.run(_serve(robot, selector, prompt, selector.close, listener, stdio=stdio))
        with Episode(spec, options, output_dir, memory_dir=memory_dir) as episode:
            # Imported late, so that its seconds of import overlap with the env process's start.
            with importing():
                importlib.import_module("mcp_servers.agent")
                from rpent.episode.gate import Gate

                gate = Gate(episode, package.get_toolkit())
            prompt = episode_prompt(episode, as_instructions=True)
            asyncio.run(_serve(robot, gate, prompt, episode.close, listener, stdio=stdio))


async def _serve(
    robot: str,
    host: "ToolHost",
    prompt: str,
    close: Callable[[], None],
    listener: Listener,
    *,
    stdio: bool,
) -> NoReturn:
    from mcp_servers.agent import agent_server

    server, over, tasks = agent_server(host, prompt), asyncio.Event(), []
    with on_ending_signal(over.set):
        async with listener.open(server, host, robot) as url:
            where = "standard input and output" if stdio else url
            if (episode := host.episode) is None:
                _tell(f"Serving {robot} with no task on {where}.")
            else:
                run = episode.run
                _tell(f"Serving {run.tag} on {where}. The run folder is {run.folder}")
                tasks.append(asyncio.create_task(_watch_start(episode, None if stdio else over)))
            if listener.dashboard is not None:
                # On stdio the agent reads this stream, and must not get the operator's link.
                hint = "`rpent dashboard --show-access` prints its link."
                _tell(f"Dashboard: {hint if stdio else listener.dashboard}")
            if stdio:
                tasks.append(asyncio.create_task(server.run_stdio_async(show_banner=False)))
                tasks[-1].add_done_callback(lambda _: over.set())
            await over.wait()
            failure = await _close(host, close)
    # The thread that reads standard input cannot be cancelled, and would hold up a normal exit.
    os._exit(failure.exit_status if failure else 0)


async def _watch_start(episode: Episode, over: asyncio.Event | None) -> None:
    """Report how the start went. A stdio server stays up after a failure, to tell the agent why."""
    while not episode.ready.is_set():
        await asyncio.sleep(0.05)
    if episode.failure is None:
        _tell("The robot is ready.")
    elif over is not None:
        over.set()
    else:
        _tell(str(episode.failure))


async def _close(host: "ToolHost", close: Callable[[], None]) -> RpentError | None:
    failure = host.episode.failure if host.episode else None
    try:
        await asyncio.to_thread(close)
    except RpentError as error:
        failure = failure or error
    if failure is not None:
        _tell(str(failure))
    return failure


def _tell(text: str) -> None:
    with contextlib.suppress(OSError):
        print(f"rpent: {text}", file=sys.stderr, flush=True)
