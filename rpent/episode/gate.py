"""The one path of every tool call: validate, check, lock, run, observe and record."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Mapping
from typing import Any

from rpent.episode.caller import Caller
from rpent.episode.context import Context
from rpent.episode.episode import Episode
from rpent.episode.observations import DIGITS
from rpent.episode.program import ProgramContext
from rpent.errors import BadInput, Fault, ModelFault, Refused, RpentError, Stopped, describe
from rpent.files.jsonfiles import plain
from rpent.records import RESETS
from rpent.tool import Reply, Tool
from rpent.toolkit import Toolkit

log = logging.getLogger(__name__)


class Gate:
    """Runs an episode's tool calls, so that every client gets the same checks and records."""

    def __init__(self, episode: Episode, toolkit: Toolkit) -> None:
        self.episode = episode
        memory = episode.memory_dir is not None
        self.toolkit = toolkit.for_run(episode.options, episode.models, memory=memory)

    def call(self, name: str, arguments: Mapping[str, Any], caller: Caller | None = None) -> Reply:
        """Run a tool to its end. Any thread may call. Refusals and faults are `RpentError`s."""
        caller = caller or Caller()
        try:
            self.episode.operator.check_open()
            tool = self.toolkit.get(name)
            parsed = self.toolkit.parse(tool, arguments)
            if tool.effect == "runs":
                return _invoke(
                    tool, ProgramContext(self.episode, caller, self.toolkit, self.call), parsed
                )
            run = self._move if tool.effect == "moves" else self._read
            reply = self.episode.operator.notes.attach_to(run(tool, parsed, caller), caller)
            return self.episode.steering.attach_to(reply, caller)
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
        if episode.program is not None and episode.program is not caller:
            raise Refused("A program is running. Wait for its result, or call stop.")
        if not episode.motion_lock.acquire(blocking=False):
            raise Refused("Another motion is running. Wait for its result, or call stop.")
        try:
            # Registered as the mover first, so that a stop during the start reaches this call.
            episode.mover = caller
            episode.wait_ready(caller)
            self._check_may_move(tool, arguments)
            step = self._run_motion(tool, arguments, Context(episode, caller, may_move=True))
            with episode.noting_faults():
                view = episode.observations.view(step, images=caller.wants_images)
                if episode.attempts is not None:
                    episode.attempts.after(step, view.data["log"]["result"])
            return view
        finally:
            episode.mover = None
            episode.motion_lock.release()

    def _check_may_move(self, tool: Tool, arguments: Mapping[str, Any]) -> None:
        episode = self.episode
        episode.check_no_fault()
        if episode.finished:
            raise Refused("The episode is finished, so motion is locked.")
        if episode.state.terminated:
            raise Refused("The task is solved and the episode has ended. Call finish.")
        if episode.state.truncated and tool.name not in RESETS:
            other = "reset or " * ("reset" in self.toolkit)
            raise Refused(f"The episode has used all its control steps. Call {other}finish.")
        if episode.attempts is not None:
            episode.attempts.check_may_move(tool.name, arguments)
        with episode.noting_faults():
            episode.operator.check_may_move()
            if episode.info.guarded:
                # A real arm may have been guided by hand since the last call.
                episode.state = episode.robot.state()

    def _run_motion(self, tool: Tool, arguments: dict[str, Any], context: Context) -> int:
        """Run a motion and record its step, also when it ends in an error after it has moved."""
        episode, command = self.episode, {"action": tool.name, **arguments}
        episode.run.event("intent", step=episode.observations.latest + 1, command=command)
        started = time.monotonic()
        result, error = self._drive(tool, arguments, context)
        try:
            self._halt()
        except Fault as fault:
            error = error or fault
            episode.fail(fault)
        state = episode.state
        result = {"name": tool.name, **result, "steps_used": context.ticks}
        if "stop_reason" in result:
            result["reached"] = result["stop_reason"] in ("reached", "task_solved")
        if context.ticks and episode.info.senses_force:
            forces = (arm.gripper.contact_force for arm in episode.info.arms.values())
            felt = min(forces, default=0.0)
            peak = context.peak_force
            result |= {"contact": peak > felt, "peak_force_n": round(peak, 1)}
            if peak > felt and context.touched:
                result["contact_at"] = context.touched
        result |= {"terminated": state.terminated, "truncated": state.truncated}
        elapsed, current = time.monotonic() - started, episode.failure is None
        with episode.noting_faults():
            step = episode.observations.record(state, command, result, elapsed, current=current)
        if error is not None:
            note = f"stopped after {context.ticks} control steps, recorded as step {step}"
            raise type(error)(f"{error} The motion {note}.") from error
        return step

    def _drive(
        self, tool: Tool, arguments: dict[str, Any], context: Context
    ) -> tuple[dict[str, Any], RpentError | None]:
        """Run a motion. Returns its result and any error in mid-motion; raises one before."""
        episode = self.episode
        try:
            return _invoke(tool, context, arguments).data, None
        except Stopped as stopped:
            return {"reached": stopped.reason == "task_solved", "stop_reason": stopped.reason}, None
        except RpentError as error:
            if not context.ticks and not (context.moved and _is_robot_fault(error)):
                episode.observations.stay()
                raise
            if _is_robot_fault(error):
                episode.fail(error)
            reason = "fault" if isinstance(error, Fault) else "refused"
            return {"reached": False, "stop_reason": reason, "error": episode.shown(error)}, error

    def _halt(self) -> None:
        """Hold the arms, and read again what may have changed since the last control step."""
        episode = self.episode
        # After a failure, do not wait: a silent service would delay the error by another timeout.
        episode.robot.halt(wait=episode.failure is None)
        if episode.info.guarded and episode.failure is None:
            episode.state = episode.robot.state()
        if episode.info.mobile and episode.failure is None:
            episode.info = episode.robot.info()


def _is_robot_fault(error: RpentError) -> bool:
    return isinstance(error, Fault) and not isinstance(error, ModelFault)


def _invoke(tool: Tool, context: Context, arguments: dict[str, Any]) -> Reply:
    try:
        return tool.run(context, arguments)
    except RpentError:
        raise
    except Exception as error:
        log.exception("%s failed", tool.name)
        raise Fault(f"{tool.name} failed with a bug, {describe(error)}.") from error
