"""The one path of every tool call: validate, check, lock, run, observe and record."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Mapping
from typing import Any

from rpent.context import Caller, Context
from rpent.episode import Episode
from rpent.errors import BadInput, Fault, ModelFault, Refused, RpentError, Stopped, describe
from rpent.observations import DIGITS
from rpent.records import RESETS
from rpent.records.jsonfiles import plain
from rpent.tool import Reply, Tool
from rpent.toolkit import Toolkit

log = logging.getLogger(__name__)


class Gate:
    def __init__(self, episode: Episode, toolkit: Toolkit) -> None:
        self.episode = episode
        self.toolkit = toolkit.under(episode.options.contract).given(episode.models)

    def call(self, name: str, arguments: Mapping[str, Any], caller: Caller | None = None) -> Reply:
        """Run a tool to its end. Any thread may call. Refusals and faults are `RpentError`s."""
        caller = caller or Caller()
        try:
            self.episode.operator.check_open()
            tool = self.toolkit.get(name)
            parsed = self.toolkit.parse(tool, arguments)
            run = self._move if tool.effect == "moves" else self._read
            return run(tool, parsed, caller)
        except BadInput as error:
            with contextlib.suppress(Fault):
                self.episode.run.event("refusal", tool=name, arguments=arguments, error=str(error))
            raise
        except Fault as fault:
            if (shown := self.episode.shown(fault)) != str(fault):
                raise type(fault)(shown) from fault
            raise

    def _read(self, tool: Tool, arguments: dict[str, Any], caller: Caller) -> Reply:
        if tool.needs_robot:
            self.episode.wait_ready(caller)
        step = self.episode.observations.latest if tool.needs_robot else None
        reply = _invoke(tool, Context(self.episode, caller), arguments)
        reply = Reply(plain(reply.data, DIGITS), reply.images if caller.wants_images else [])
        if tool.needs_robot and tool.effect == "reads":
            result = {key: value for key, value in reply.data.items() if key != "log"}
            with contextlib.suppress(Fault):
                self.episode.run.event(
                    "reading", step=step, tool=tool.name, arguments=arguments, result=result
                )
        return reply

    def _move(self, tool: Tool, arguments: dict[str, Any], caller: Caller) -> Reply:
        episode = self.episode
        if tool.consent and (waiting := tool.consent(Context(episode, caller), **arguments)):
            return waiting
        if not episode.motion_lock.acquire(blocking=False):
            raise Refused("Another motion is running. Wait for its result, or call stop.")
        try:
            # It waits as the mover, so that a stop during the start reaches it.
            episode.mover = caller
            episode.wait_ready(caller)
            self._check_may_move(tool, arguments)
            command = {"action": tool.name, **arguments}
            episode.run.event("intent", step=episode.observations.latest + 1, command=command)
            step = self._run_motion(tool, command, Context(episode, caller, may_move=True))
            try:
                view = episode.observations.view(step, images=caller.wants_images)
                if episode.attempts is not None:
                    episode.attempts.after(step, view.data["log"]["result"])
                return view
            except Fault as fault:
                episode.fail(fault)
                raise
        finally:
            episode.mover = None
            episode.motion_lock.release()

    def _check_may_move(self, tool: Tool, arguments: Mapping[str, Any]) -> None:
        episode = self.episode
        if episode.failure is not None:
            raise Fault(f"Motion is off after a fault. {episode.failure} Start a new run.")
        if episode.closed or episode.claim is not None:
            raise Refused("The episode is finished, so motion is locked.")
        if episode.state.terminated:
            raise Refused("The task is solved and the episode has ended. Call finish.")
        if episode.state.truncated and tool.name not in RESETS:
            other = "reset or " * ("reset" in self.toolkit)
            raise Refused(f"The episode has used all its control steps. Call {other}finish.")
        if episode.attempts is not None:
            episode.attempts.check_may_move(tool.name, arguments)
        try:
            episode.operator.check_may_move()
            if episode.info.guarded:
                # A real arm may have been guided by hand since the last call.
                episode.state = episode.robot.state()
        except Fault as fault:
            episode.fail(fault)
            raise

    def _run_motion(self, tool: Tool, command: dict[str, Any], context: Context) -> int:
        """Run a motion and record its step, also when it ends in an error after it has moved."""
        episode, started = self.episode, time.monotonic()
        arguments = {name: value for name, value in command.items() if name != "action"}
        error: RpentError | None = None
        try:
            result = _invoke(tool, context, arguments).data
        except Stopped as stopped:
            result = {"reached": stopped.reason == "task_solved", "stop_reason": stopped.reason}
        except RpentError as raised:
            if not context.ticks and not (context.moved and _is_robot_fault(raised)):
                episode.observations.stay()
                raise
            reason = "fault" if isinstance(raised, Fault) else "refused"
            result = {"reached": False, "stop_reason": reason, "error": episode.shown(raised)}
            error = raised
        if error is not None and _is_robot_fault(error):
            episode.fail(error)
        try:
            # A service that has just been silent would hold up the error by another timeout.
            episode.robot.halt(wait=episode.failure is None)
            if episode.info.guarded and episode.failure is None:
                episode.state = episode.robot.state()
            if episode.info.mobile and episode.failure is None:
                episode.info = episode.robot.info()
        except Fault as fault:
            error = error or fault
            episode.fail(fault)
        state = episode.state
        result = {"name": tool.name, **result, "steps_used": context.ticks}
        result |= {"terminated": state.terminated, "truncated": state.truncated}
        elapsed, current = time.monotonic() - started, episode.failure is None
        try:
            step = episode.observations.record(state, command, result, elapsed, current=current)
        except Fault as fault:
            episode.fail(fault)
            raise
        if error is not None:
            note = (
                f"The motion stopped after {context.ticks} control steps, recorded as step {step}."
            )
            raise type(error)(f"{error} {note}") from error
        return step


def _is_robot_fault(error: RpentError) -> bool:
    return isinstance(error, Fault) and not isinstance(error, ModelFault)


def _invoke(tool: Tool, context: Context, arguments: dict[str, Any]) -> Reply:
    try:
        reply = tool.function(context, **arguments)
    except RpentError:
        raise
    except Exception as error:
        log.exception("%s failed", tool.name)
        raise Fault(f"{tool.name} failed with a bug, {describe(error)}.") from error
    return reply if isinstance(reply, Reply) else Reply(reply)
