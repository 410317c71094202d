"""`run_program`: an agent's Python, whose calls of the other tools each pass the gate."""

from __future__ import annotations

import contextlib
import functools
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from pydantic import Field

from rpent.episode.caller import Caller
from rpent.episode.context import Context
from rpent.episode.sandbox import SandboxResult, run_sandboxed
from rpent.errors import BadInput, Fault, ModelFault, Refused
from rpent.files import bounded_json
from rpent.files.jsonfiles import plain
from rpent.records import RESETS
from rpent.tool import Reply, Tool, tool

if TYPE_CHECKING:
    from rpent.episode.episode import Episode
    from rpent.toolkit import Toolkit

MAX_CALLS = 100
_VARIABLES = "program_variables"
_NOT_OFFERED = ("run_program", "stop", *RESETS)
_OUTCOME_KEYS = ("reached", "stop_reason", "holding", "placed", "found", "verdict")
_EPISODE_ENDINGS = ("task_solved", "out_of_steps")
_CLAIMING = threading.Lock()


class ProgramContext(Context):
    """A context that can also call the episode's other tools."""

    def __init__(
        self,
        episode: Episode,
        caller: Caller,
        toolkit: Toolkit,
        call: Callable[[str, Mapping[str, Any], Caller], Reply],
    ) -> None:
        super().__init__(episode, caller)
        self.toolkit = toolkit
        self.call = call


@tool("runs")
def run_program(
    context: ProgramContext, code: Annotated[str, Field(min_length=1, max_length=20_000)]
) -> Reply:
    """Run Python that calls the other tools as functions, to do many steps in one call.

    Give arguments by name: `r = pick(point=[236, 129])`. A function returns its tool's JSON as a
    dict, and a motion's result is also at the top: `r["reached"]`. A motion that falls short
    raises nothing, so check it. A refused call raises ValueError. Variables and functions last to
    the next program. math, json, re and itertools import; numpy, files and sleep do not work.

    You get what it printed, each call's outcome and the last images. It may make 100 calls,
    compute for 10 s and use 64 MB. A stop ends it.

    Args:
        code: The program.
    """
    episode = context.episode
    episode.wait_ready(context.caller)
    with _alone(episode, context.caller):
        program = _Program(context)
        offered = [each for each in context.toolkit if each.name not in _NOT_OFFERED]
        functions = {each.name: functools.partial(program.call, each) for each in offered}
        episode.run.event("program", step=episode.observations.latest, code=code)
        result = run_sandboxed(code, functions, episode.scratch.get(_VARIABLES))
        episode.scratch[_VARIABLES] = result.variables
        return program.report(result)


@contextlib.contextmanager
def _alone(episode: Episode, caller: Caller) -> Iterator[None]:
    """While the block runs, a stop reaches this caller, and no other may move the robot."""
    with _CLAIMING:
        if episode.program is not None or episode.mover is not None:
            raise Refused("A motion or a program is running. Wait for its result, or call stop.")
        episode.program = caller
    try:
        yield
    finally:
        episode.program = None


class _Program:
    """The tool calls of one program. They share its caller, so one stop ends them all."""

    def __init__(self, context: ProgramContext) -> None:
        self._context = context
        self._wants_images = context.caller.wants_images
        self._calls: list[dict[str, Any]] = []
        self._images: list[bytes] = []
        """Those of the latest look, if nothing has moved since."""
        self._ending: str | None = None
        self._more: dict[str, str] = {}

    def call(self, tool: Tool, /, *unnamed: object, **arguments: Any) -> dict[str, Any]:
        caller, state = self._context.caller, self._context.state
        if ending := self._ending or caller.stop_reason:
            self._end(ending)
        if tool.effect == "moves" and (state.terminated or state.truncated):
            self._end("task_solved" if state.terminated else "out_of_steps")
        if len(self._calls) == MAX_CALLS:
            self._end("call_limit", error=f"A program may make {MAX_CALLS} calls.")
        if unnamed:
            names = ", ".join(self._context.toolkit.schema(tool)["properties"]) or "none"
            raise TypeError(f"{tool.name} takes its arguments by name: {names}")
        outcome: dict[str, Any] = {"tool": tool.name}
        self._calls.append(outcome)
        try:
            data = self._through_gate(tool, arguments, outcome)
        except (BadInput, ModelFault) as error:
            outcome["error"] = str(error)[:200]
            raise ValueError(str(error)) from None
        except Fault as fault:
            outcome["error"] = str(fault)[:200]
            self._end("fault", error=str(fault))
        if "operator_message" in data:
            self._end("operator_message", operator_message=data["operator_message"])
        if caller.stop_reason in _EPISODE_ENDINGS:
            # Nothing can move any more, but the program may still look, print and finish.
            caller.stop_reason = None
        elif caller.stop_reason:
            self._end(caller.stop_reason)
        return data

    def report(self, result: SandboxResult) -> Reply:
        """The program's own result, then the latest step as `view_env_state` shows it."""
        context = self._context
        ending = self._ending or context.caller.stop_reason or ("error" if result.error else "done")
        data: dict[str, Any] = {"ending": ending, **self._more}
        if ending == "error":
            data["error"] = f"Line {result.line}: {result.error}" if result.line else result.error
        if result.line is not None:
            data["line"] = result.line
        motions = [each["step"] for each in self._calls if "step" in each]
        if "error" in data:
            ran = f"The motions of steps {motions} have run." if motions else "Nothing has moved."
            data["error"] = f"{data['error'].rstrip('.')}. {ran}"
        data |= {"printed": result.printed, "value": result.value, "calls": self._calls}
        context.caller.wants_images = self._wants_images and bool(motions) and not self._images
        try:
            view = context.call("view_env_state", {}, context.caller)
        except Refused:
            # The operator has ended an exploration.
            view = Reply({})
        if self._images:
            view.data.pop("images", None)
        if words := " ".join(
            each.pop("operator_message", "") for each in (data, view.data)
        ).strip():
            data = {"operator_message": words} | data
        return Reply(data | view.data, self._images or view.images)

    def _through_gate(
        self, tool: Tool, arguments: dict[str, Any], outcome: dict[str, Any]
    ) -> dict[str, Any]:
        """Call a tool, and note its step and how it went in `outcome`."""
        context, moves = self._context, tool.effect == "moves"
        observations = context.episode.observations
        before = observations.latest
        context.caller.status = f"call {len(self._calls)}, {tool.name}"
        # Only the last step's images are shown, so the others are not rendered.
        context.caller.wants_images = self._wants_images and not moves
        try:
            reply = context.call(tool.name, _as_sent(arguments), context.caller)
        finally:
            if moves and observations.latest > before:
                outcome["step"], self._images = observations.latest, []
        self._images = reply.images or self._images
        data: dict[str, Any] = plain(reply.data)
        if moves:
            data = data["log"]["result"] | data
        outcome |= {key: data[key] for key in _OUTCOME_KEYS if key in data}
        return data

    def _end(self, ending: str, **more: str) -> NoReturn:
        """`except Exception` does not catch this, and every later call raises it again."""
        self._ending = self._ending or ending
        self._more |= more
        raise KeyboardInterrupt(ending)


def _as_sent(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments as they would have come over MCP."""
    try:
        sent: dict[str, Any] = bounded_json.loads(json.dumps(arguments, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"A tool takes finite numbers, text, lists and dicts: {error}.") from None
    return sent
