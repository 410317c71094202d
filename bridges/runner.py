"""One episode from start to end: the server, a planner that drives it, and the records."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bridges import planners
from bridges.display import Display
from bridges.planners.flags import PlannerFlags
from bridges.signals import on_ending_signal
from mcp_servers.listener import Listener
from prompts import episode_prompt
from rpent.episode.episode import Episode
from rpent.episode.models import Models
from rpent.errors import Fault, Refused, RpentError, describe
from rpent.records.run import Run
from rpent.registry import RobotPackage
from rpent.rpc.client import RpcClient
from rpent.spec import RobotOptions
from rpent.toolkit import Toolkit

if TYPE_CHECKING:
    from bridges.planners.context import Planner, Transcript

log = logging.getLogger(__name__)


class Interrupted(RpentError):
    """A signal, such as Ctrl-C, ended the run early."""

    exit_status = 1


@dataclass(frozen=True)
class Outcome:
    """A finished episode's records, and the error that cut it short, if any."""

    run: Run
    error: RpentError | None
    """Why the episode ended early, if it did."""

    @property
    def exit_status(self) -> int:
        if self.run.success:
            return 0
        return 1 if self.error is None else self.error.exit_status


def run_episode(
    robot: RobotPackage,
    options: RobotOptions,
    flags: PlannerFlags,
    folder: Path | None = None,
    *,
    display: Display | None = None,
    env: RpcClient | None = None,
    models: Models | None = None,
    end: threading.Event | None = None,
    sweep: str | None = None,
) -> Outcome:
    """Run one episode. Bad flags and files raise before any folder or process is made.

    `env` is a running env process to use, already set to the task, and `models` are shared ones.
    Setting `end` interrupts the episode, as Ctrl-C does on the main thread. `sweep` is the id
    of the sweep that it is part of.
    """
    spec, toolkit = robot.get_env_spec(), robot.get_toolkit()
    options = planners.options_for(flags, options)
    options.check()
    planner = planners.prepare(flags, spec, options, toolkit)
    episode = Episode(
        spec,
        options,
        folder,
        planner=flags.planner,
        memory_dir=flags.memory_dir,
        env=env,
        models=models,
        sweep=sweep,
    )
    with episode:
        shown = display or Display(quiet=True)
        error = asyncio.run(_host(episode, toolkit, planner, shown, flags.interactive, end))
    return Outcome(Run(episode.run.folder), episode.failure or error)


async def _host(
    episode: Episode,
    toolkit: Toolkit,
    planner: Planner,
    display: Display,
    interactive: bool,
    end: threading.Event | None,
) -> RpentError | None:
    display.busy("starting the robot")
    # Imported late, so that their seconds of import overlap with the env process's start.
    from bridges.operator_console import at_the_keyboard
    from bridges.planners.context import PlannerContext, Transcript
    from mcp_servers.agent import agent_server
    from rpent.episode.gate import Gate

    prompt, listener = episode_prompt(episode), Listener()
    gate = Gate(episode, toolkit)
    server = agent_server(gate, prompt)
    transcript = Transcript(episode, display)
    async with listener.open(server, gate, episode.spec.name) as url:
        context = PlannerContext(episode, server, url, listener.token, prompt, transcript)

        async def plan() -> None:
            await await_start(episode, display)
            async with at_the_keyboard(context) if interactive else contextlib.nullcontext():
                await await_enabling(episode, display)
                await planner.run(context)

        def interrupt() -> None:
            episode.interrupt()
            planning.cancel()

        planning = asyncio.create_task(plan())
        with on_ending_signal(interrupt):
            while end is not None and not planning.done():
                if end.is_set():
                    interrupt()
                    break
                await asyncio.sleep(0.02)
            error = await ending_of(planning)
            display.idle()
            record_ending(transcript, error)
            await asyncio.to_thread(episode.close)
    return error


async def await_start(episode: Episode, display: Display) -> None:
    while not episode.ready.is_set():
        await asyncio.sleep(0.005)
    episode.wait_ready()
    display.say(f"{episode.run.tag}: {episode.info.task_language}", "bold")


async def await_enabling(episode: Episode, display: Display) -> None:
    """Wait until the operator enables motion. Until then, every move would be refused."""
    operator = episode.operator
    if not operator.safety().motion_enabled:
        display.say("Motion is disabled. To begin, the operator gives /enable.")
        while not (operator.aborted or operator.safety().motion_enabled):
            await asyncio.sleep(0.1)


def record_ending(transcript: Transcript, error: RpentError | None) -> str:
    """Log how the planner ended, and return the word for it."""
    ending = _ending_name(error)
    with contextlib.suppress(Fault):
        report = {"model": transcript.model, "stats": transcript.stats}
        transcript.episode.run.event("planner", **report, ending=ending, error=error and str(error))
    return ending


def _ending_name(error: RpentError | None) -> str:
    if error is None:
        return "done"
    if isinstance(error, Interrupted):
        return "interrupted"
    return "gave_up" if error.exit_status == 1 or isinstance(error, Refused) else "fault"


async def ending_of(planning: asyncio.Task[None]) -> RpentError | None:
    await asyncio.wait([planning])
    if planning.cancelled():
        return Interrupted("Interrupted. The robot is stopped and the records are whole.")
    error = planning.exception()
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if error is None or isinstance(error, RpentError):
        return error
    log.debug("The planner failed", exc_info=error)
    return Fault(f"The planner failed: {describe(error)}")
