"""What the agent planners share: the opening message, the limits, steering and the ending."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from fastmcp import FastMCP
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools import ToolResult

from bridges.llm.flags import LlmFlags
from bridges.llm.usage import Usage
from bridges.planners.context import GaveUp, PlannerContext
from mcp_servers.agent import to_error
from prompts import note
from rpent.errors import BadInput, Fault, Refused, RpentError

Ask = Callable[[str], Awaitable[None]]
"""Gives an agent a message, and returns when it has stopped calling tools."""

NO_KEY = "no-key"
"""The placeholder key for a local endpoint that needs none."""

_START_TIMEOUT_S = 180
_REMINDER = "The episode is still open. Carry on with the task, or call finish."


@dataclass
class AgentPlanner:
    """A planner that lets a language model drive the episode through one agent client."""

    flags: LlmFlags
    model: str | None
    start: Callable[[Conversation], contextlib.AbstractAsyncContextManager[Ask]]
    """A context manager that starts the agent's client, and ends all its processes on exit."""

    def __post_init__(self) -> None:
        self._timeout_s, self._budget_usd = self.flags.timeout_s(), self.flags.budget_usd()

    async def run(self, handover: PlannerContext) -> None:
        handover.transcript.model = self.model
        _bypass_proxies_on_loopback()
        chat = Conversation(handover, self.flags, self._budget_usd)
        clock = asyncio.timeout(_START_TIMEOUT_S)
        try:
            with (
                _CallFilter(images=not self.flags.no_images).installed(handover.server) as calls,
                handover.episode.steering.passed_to(handover.typed.add),
            ):
                async with clock, self.start(chat) as ask:
                    # The client's start-up does not count against the agent's time.
                    clock.reschedule(asyncio.get_running_loop().time() + self._timeout_s)
                    try:
                        await chat.hold(ask, clock)
                    finally:
                        # A client takes a while to stop, and may ask for a motion meanwhile.
                        calls.closed = True
                        handover.episode.interrupt()
        except TimeoutError:
            if not clock.expired():
                raise
            if not chat.begun:
                raise Fault(f"The agent did not start within {_START_TIMEOUT_S} s.") from None
            raise GaveUp(
                f"The agent ran out of time after {self._timeout_s:g} s, and the robot is stopped. "
                "--planner-timeout-s allows more."
            ) from None
        finally:
            handover.transcript.stats.update(asdict(chat.usage))


class Conversation:
    """The state of an agent's conversation. Its client's adapter records each event here."""

    def __init__(self, handover: PlannerContext, flags: LlmFlags, budget_usd: float) -> None:
        self.handover = handover
        self.flags = flags
        self.budget_usd = budget_usd
        self.transcript = handover.transcript
        self.usage = Usage()
        self.typed = handover.typed
        self.prompt = handover.prompt + f"\n\n{note('no_images')}" * flags.no_images
        self.begun = False
        self._warned_of_price = False
        self._clock: asyncio.Timeout | None = None

    async def hold(self, ask: Ask, clock: asyncio.Timeout) -> None:
        """Prompt the agent until the episode is over. If it stops early, remind it once."""
        episode, reminded, self.begun = self.handover.episode, False, True
        self._clock = clock
        episode.run.event("message", role="system", type="text", text=self.prompt)
        message = f"Your task: {episode.info.task_language}"
        self.transcript.text("user", message)
        while True:
            self.transcript.display.busy("thinking")
            await ask(message)
            if episode.claim is not None or episode.shown_success:
                return
            self.check_limits()
            if await self._person_speaks(clock):
                message = self.steering()
            elif reminded or self.flags.interactive:
                raise GaveUp("The agent stopped without calling finish.")
            else:
                message, reminded = _REMINDER, True
                self.transcript.text("user", message)

    def steering(self) -> str:
        """What the person has typed since the last time, if anything."""
        if text := self.typed.take():
            self.transcript.text("user", text)
        return text

    def said(self, text: str) -> None:
        if text.strip():
            self.transcript.text("assistant", text.strip())

    def called(self, tool: str, arguments: Any) -> None:
        self.usage.tool_calls += 1
        self.transcript.call(tool, arguments if isinstance(arguments, dict) else {"?": arguments})

    def answered(self, tool: str, blocks: Sequence[Mapping[str, Any]]) -> None:
        """Record a result from its MCP content. Text that is not the server's JSON is an error."""
        text = next((block["text"] for block in blocks if block.get("type") == "text"), "")
        try:
            data = dict(json.loads(text))
        except (ValueError, TypeError):
            data = {"error": text}
        self.transcript.result(tool, data, sum(block.get("type") == "image" for block in blocks))
        self.transcript.display.busy("thinking")

    def check_robot(self) -> None:
        """Raise after a fault or an abort: nothing can move, so more turns would only cost."""
        episode = self.handover.episode
        if episode.failure is not None:
            raise episode.failure
        if episode.operator.aborted:
            raise GaveUp("The operator aborted the episode.")

    def check_limits(self) -> None:
        """Raise unless the model may be asked again."""
        self.check_robot()
        if self.usage.turns >= self.flags.max_turns:
            raise self.out_of_turns()
        if (self.usage.cost_usd or 0.0) >= self.budget_usd:
            raise self.out_of_money()
        if self.usage.turns and self.usage.cost_usd is None and not self._warned_of_price:
            self._warned_of_price = True
            self.transcript.text("system", "This model's price is unknown, so no budget applies.")

    def out_of_turns(self) -> GaveUp:
        return GaveUp(f"The agent used its {self.flags.max_turns} turns. --max-turns allows more.")

    def out_of_money(self) -> GaveUp:
        return GaveUp(
            f"The agent spent its budget of ${self.budget_usd:g}. --max-budget-usd allows more."
        )

    def retrying(self, status: int | None, delay_s: float) -> None:
        cause = f"answered {status}" if status else "could not be reached"
        self.transcript.text("system", f"The model {cause}. Trying again in {delay_s:.1f} s.")

    async def wait_to_retry(self, status: int | None, delay_s: float) -> None:
        """The wait is the provider's doing, so it does not count against the agent's time."""
        assert self._clock is not None
        self.retrying(status, delay_s)
        async with _paused(self._clock):
            await asyncio.sleep(delay_s)

    async def _person_speaks(self, clock: asyncio.Timeout) -> bool:
        """Wait for a typed line, with the agent's time limit paused."""
        if not self.typed.ended:
            self.transcript.display.idle()
            self.transcript.display.say("The agent is waiting for you. Ctrl-D ends the run.", "dim")
        async with _paused(clock):
            return await self.typed.wait()


def is_passing(status: int | None) -> bool:
    """Whether a request that failed with this HTTP status, or with none, is worth a retry."""
    return status is None or status in (408, 409, 429) or status >= 500


def back_off_s(retry: int) -> float:
    """The seconds to wait before a retry. The first retry is number 0."""
    return float(min(2**retry, 60))


def refusal(detail: str) -> GaveUp:
    """A refusal is the model's answer to the task, so a sweep scores it and does not retry it."""
    return GaveUp(f"The model refused{': ' * bool(detail)}{_brief(detail)}.")


def model_failure(status: int | None, detail: str) -> RpentError:
    """The error for a model request that failed for good."""
    detail = _brief(detail)
    if status in (401, 403):
        return BadInput(f"The model's provider refused the key ({status}): {detail}.")
    if status == 404:
        return BadInput(f"The model was not found (404): {detail}. Check --model and --base-url.")
    if status == 429:
        return Fault(
            f"The model's rate limit (429) did not lift: {detail}. "
            "Wait, check your quota, or raise --max-retries."
        )
    return Fault(f"The model request failed{f' ({status})' if status else ''}: {detail}.")


def _brief(detail: str) -> str:
    return " ".join(detail.split())[:400].rstrip(".")


class _CallFilter(Middleware):
    """Middleware that enforces `--no-images`, and refuses calls once the agent's run is over."""

    def __init__(self, *, images: bool) -> None:
        self.closed = False
        self._images = images

    @contextlib.contextmanager
    def installed(self, server: FastMCP) -> Iterator[_CallFilter]:
        # The planner sends the prompt itself, as clients truncate or drop a server's instructions.
        server.instructions = None
        server.add_middleware(self)
        try:
            yield self
        finally:
            server.middleware.remove(self)

    async def on_call_tool(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, ToolResult]
    ) -> ToolResult:
        if self.closed:
            return to_error(Refused("The run is over."))
        result = await call_next(context)
        if not self._images:
            result.content = [block for block in result.content if block.type != "image"]
        return result


@contextlib.asynccontextmanager
async def _paused(clock: asyncio.Timeout) -> AsyncIterator[None]:
    now, deadline = asyncio.get_running_loop().time, clock.when()
    assert deadline is not None
    left = deadline - now()
    clock.reschedule(None)
    yield
    clock.reschedule(now() + left)


def _bypass_proxies_on_loopback() -> None:
    """Add loopback to `NO_PROXY`, which clients here and in child processes all obey."""
    listed = [os.environ.get(name, "") for name in ("no_proxy", "NO_PROXY")]
    if "*" not in listed:
        hosts = dict.fromkeys(",".join([*listed, "127.0.0.1", "localhost"]).split(","))
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, hosts))
