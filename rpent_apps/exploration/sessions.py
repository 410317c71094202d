"""An exploration's sessions: one server, env and console for all, and a fresh agent for each."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bridges.display import Display
from bridges.llm.typed_lines import TypedLines
from bridges.operator_console import at_the_keyboard
from bridges.planners.context import Planner, PlannerContext, Transcript
from bridges.runner import Interrupted, await_enabling, await_start, ending_of, record_ending
from bridges.signals import on_ending_signal
from mcp_servers.agent import agent_server
from mcp_servers.listener import Listener
from prompts.exploration import session_prompt
from rpent.episode.caller import Caller
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import RpentError
from rpent.tool import Reply
from rpent.toolkit import Toolkit

_WATCH_EVERY_S = 0.02


class Sessions:
    """A `ToolHost` whose calls go to the session that is running."""

    def __init__(
        self, begin: Callable[[int], Episode], toolkit: Toolkit, most: int, display: Display
    ) -> None:
        """`begin` makes the episode of the session with that number."""
        self._listener, self._typed = Listener(), TypedLines()
        self.episode = begin(1)
        self.toolkit = Gate(self.episode, toolkit).toolkit
        self.ending = "interrupted"
        """How the latest session's planner ended."""
        self._begin, self._most, self._display = begin, most, display
        self._server = agent_server(self, "")
        self._interrupted = False

    def call(self, name: str, arguments: Mapping[str, Any], caller: Caller | None = None) -> Reply:
        return Gate(self.episode, self.toolkit).call(name, arguments, caller)

    async def run(self, planner: Planner, *, interactive: bool) -> RpentError | None:
        """Run sessions until a success, a verdict, an error or the last one. Returns any error."""
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(on_ending_signal(self._interrupt))
            listening = self._listener.open(self._server, self, self.episode.spec.name)
            url = await stack.enter_async_context(listening)
            if interactive:
                await stack.enter_async_context(at_the_keyboard(self._context(url), self))
            for number in range(1, self._most + 1):
                error = await self._session(planner, self._context(url))
                if number == self._most or self._is_over():
                    break
                if error is not None:
                    self._display.say(str(error), "yellow")
                await self._follow_with(number + 1)
        return self.episode.failure or error

    async def _session(self, planner: Planner, context: PlannerContext) -> RpentError | None:
        episode, operator = self.episode, self.episode.operator
        planning = asyncio.create_task(self._plan(planner, context))
        while not (planning.done() or self._interrupted or operator.final):
            await asyncio.wait([planning], timeout=_WATCH_EVERY_S)
        dismissed = bool(operator.final) and not self._interrupted
        planning.cancel()
        error = await ending_of(planning)
        if dismissed and isinstance(error, Interrupted):
            error = None
        self._display.idle()
        self.ending = record_ending(context.transcript, error)
        await asyncio.to_thread(episode.close)
        return error

    async def _plan(self, planner: Planner, context: PlannerContext) -> None:
        episode = self.episode
        assert episode.attempts is not None
        await await_start(episode, self._display)
        self._display.say(f"Session {episode.attempts.session.number} of {self._most}.", "bold")
        if episode.spec.judged_by_operator and self._typed.ended and not episode.operator.attended:
            self._display.say("The operator answers in `rpent operator`.")
        await await_enabling(episode, self._display)
        await planner.run(replace(context, prompt=session_prompt(episode, self._most)))

    def _context(self, url: str) -> PlannerContext:
        transcript, token = Transcript(self.episode, self._display), self._listener.token
        return PlannerContext(self.episode, self._server, url, token, "", transcript, self._typed)

    def _is_over(self) -> bool:
        """Whether the exploration has ended. A planner's own limit ends only its session."""
        episode, operator = self.episode, self.episode.operator
        decided = episode.success or operator.final or operator.aborted
        return bool(decided or episode.failure or self.ending not in ("done", "gave_up"))

    async def _follow_with(self, number: int) -> None:
        before, self.episode = self.episode, await asyncio.to_thread(self._begin, number)
        if before.operator.stopped:
            await asyncio.to_thread(self.episode.ready.wait)
            await asyncio.to_thread(self.episode.operator.stop, before.operator.stopped)

    def _interrupt(self) -> None:
        self._interrupted = True
        self.episode.interrupt()
