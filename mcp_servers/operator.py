"""The operator's server: see what the agent asks, answer it, and stop the robot. It serves any
robot, and the agent's token does not open it."""

from __future__ import annotations

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Annotated, Any

from fastmcp import FastMCP
from pydantic import Field

from mcp_servers import SERVER_NAME
from mcp_servers.agent import HostedTools, ToolHost
from mcp_servers.heartbeats import HEARTBEAT, Timeout, WatchId, watch
from mcp_servers.watching import view_cameras, watch_over
from rpent.api.protocol import HEARTBEAT_TIMEOUT_S
from rpent.arguments import Number, between
from rpent.episode.caller import Caller
from rpent.episode.context import Context
from rpent.episode.episode import Episode
from rpent.errors import Fault, Refused
from rpent.operator.operator import ANSWERS
from rpent.records.frames import saved_images
from rpent.tool import Reply, tool
from rpent.toolkit import Toolkit
from rpent.version import __version__

Note = Annotated[str, Field(max_length=2000)]

_INSTRUCTIONS = (
    "You oversee a robot that an agent drives. view_status shows what the agent asks, and "
    "answer_request replies. stop halts the robot until clear_stop."
)
_POLL_S = 0.05
# A pool of its own, so that the agent's calls can never hold up a stop.
_THREADS = ThreadPoolExecutor(max_workers=32, thread_name_prefix="operator")


@tool()
def view_status(context: Context, wait_s: Annotated[Number, between(0, 280)] = 0) -> Reply:
    """Show the stop, the verdict and the pending request, with that step's image from each camera.

    With no request, the images are the latest step's.

    Args:
        wait_s: Wait up to this many seconds for a request.
    """
    episode, deadline = context.episode, time.monotonic() + wait_s
    while episode.operator.pending is None and time.monotonic() < deadline:
        if context.caller.stop_reason or episode.closed:
            break
        time.sleep(_POLL_S)
    status = _status(episode)
    step = status["request"]["step"] if status["request"] else status["step"]
    if step is None:
        return Reply(status)
    if context.caller.wants_images:
        # A robot that renders on demand may not have been asked for these yet.
        episode.observations.view(step)
    paths = saved_images(episode.run.folder, step, episode.info.cameras)
    status["images"] = [{"camera": name, "path": path} for name, path in paths.items()]
    return Reply(status, [p.read_bytes() for p in paths.values() if context.caller.wants_images])


@tool("writes")
def answer_request(
    context: Context, request_id: str, answer: str, note: Note = ""
) -> dict[str, Any]:
    """Answer the pending request. An answer to any other is refused, and not kept.

    Args:
        request_id: The request's id, from view_status.
        answer: One of the request's `answers`. For a verdict: success, failure, continue or abort.
            For a scene reset: done or abort.
        note: Words for the agent and the record.
    """
    context.episode.operator.answer(request_id.strip(), answer.strip().lower(), note)
    return _status(context.episode)


@tool("writes")
def end_exploration(context: Context, verdict: str, note: Note = "") -> dict[str, Any]:
    """End an exploration at once, without the agent. The first verdict that is accepted is final.

    It returns when a fresh observation has been recorded with the verdict.

    Args:
        verdict: success, which needs a confirmed reset before it; failure; or abort.
        note: Words for the record.
    """
    context.episode.operator.conclude(verdict.strip().lower(), note)
    return _status(context.episode)


@tool("writes")
def stop(context: Context, reason: str = "") -> dict[str, Any]:
    """Stop the robot within one control step. It stays stopped until clear_stop.

    Args:
        reason: Words for the agent and the record.
    """
    context.episode.operator.stop(f"The operator stopped it{f': {reason:.2000}' * bool(reason)}.")
    return _status(context.episode)


@tool("writes")
def clear_stop(context: Context) -> dict[str, Any]:
    """Clear a latched stop, be it yours or the safety layer's. Nothing moves until it is asked."""
    context.episode.operator.clear_stop()
    return _status(context.episode)


@tool("writes")
def enable_motion(context: Context) -> dict[str, Any]:
    """Allow motion. Hardware starts with it disabled."""
    context.episode.operator.enable_motion()
    return _status(context.episode)


@tool("writes")
def abort(context: Context, note: str = "") -> dict[str, Any]:
    """Stop the robot and lock motion for good. It replaces any verdict given before finish.

    Args:
        note: Words for the agent and the record.
    """
    context.episode.operator.abort(note[:2000])
    return _status(context.episode)


@tool("writes")
def steer(context: Context, text: Annotated[Note, Field(min_length=1)]) -> dict[str, Any]:
    """Say something to the agent. It hears it once the call that it is making has returned.

    Args:
        text: The message.
    """
    context.episode.operator.check_open()
    context.episode.steering.send(text)
    return _status(context.episode)


@tool("writes")
def attend(
    context: Context, watch_id: WatchId | None = None, timeout_s: Timeout = HEARTBEAT_TIMEOUT_S
) -> dict[str, Any]:
    """Keep watch: this call lasts until the episode ends, and aborts it if your client goes away.

    A success or failure that you have already given stays.

    Args:
        watch_id: An id of your own. With one, the robot stops unless you call heartbeat.
        timeout_s: The longest gap between two heartbeats.
    """
    episode = context.episode
    with watch(watch_id, timeout_s) as current:
        current.keep(episode.operator, lambda: episode.closed or context.caller.stop_reason)
    episode.operator.abort_unattended()
    return _status(episode)


_TOOLS = (
    view_status,
    view_cameras,
    answer_request,
    end_exploration,
    stop,
    clear_stop,
    enable_motion,
    abort,
    steer,
    attend,
)


class _OperatorHost:
    """A `ToolHost` that runs the operator's tools on the agent's current episode."""

    def __init__(self, host: ToolHost) -> None:
        self._host, self._without_episode = host, (watch_over(host), HEARTBEAT)
        self.toolkit = Toolkit([*_TOOLS, *self._without_episode], arms=[], cameras=[])

    @property
    def episode(self) -> Episode | None:
        return self._host.episode

    def call(self, name: str, arguments: Mapping[str, Any], caller: Caller | None = None) -> Reply:
        found, episode = self.toolkit.get(name), self.episode
        parsed = self.toolkit.parse(found, arguments)
        if found in self._without_episode:
            return found.run(caller or Caller(), parsed)
        if episode is None:
            raise Refused("No task is running.")
        return found.run(Context(episode, caller or Caller()), parsed)


def operator_server(host: ToolHost) -> FastMCP:
    tools = HostedTools(_OperatorHost(host), _THREADS)
    return FastMCP(f"{SERVER_NAME}-operator", _INSTRUCTIONS, version=__version__, providers=[tools])


def _status(episode: Episode) -> dict[str, Any]:
    operator, started, request = episode.operator, episode.started, episode.operator.pending
    fault = episode.failure
    try:
        safety = asdict(operator.safety())
    except Fault as error:
        safety = {"motion_enabled": False, "stopped": operator.stopped}
        # A closed episode has ended its env process on purpose.
        fault = fault or (None if episode.closed else error)
    asked = None
    if request is not None:
        asked = {name: getattr(request, name) for name in ("id", "kind", "question", "step")}
        asked["answers"] = ANSWERS[request.kind]
    return {
        "robot": episode.spec.name,
        "tag": episode.run.tag,
        "task_language": episode.info.task_language if started else None,
        "step": episode.observations.latest if started else None,
        "control_steps": episode.run.action_count,
        "cameras": episode.info.cameras if started else [],
        "output_dir": episode.run.folder,
        "simulated": episode.options.simulated(),
        "judged_by_operator": episode.spec.judged_by_operator,
        "steerable": episode.steering.heard and operator.final is None,
        "moving": episode.mover is not None,
        **safety,
        "request": asked,
        "verdict": operator.verdict,
        "exploration": episode.attempts and episode.attempts.status() | {"final": operator.final},
        "aborted": operator.aborted,
        "attended": operator.attended,
        "finished": episode.finished,
        "closed": episode.closed,
        "fault": fault and str(fault),
    }
