"""The tool by which the agent asks the operator to judge the scene."""

import contextlib
import time
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from rpent.arguments import Number, between
from rpent.episode.context import Context
from rpent.episode.episode import Episode
from rpent.errors import Fault, Refused
from rpent.operator.operator import Request
from rpent.tool import Reply, tool

_NEXT_STEPS = {
    "success": "Call finish. Any motion clears this verdict.",
    "failure": "Call finish, or try again and ask anew.",
    "continue": "Go on with the task, and ask again afterwards.",
    "abort": "Motion is locked. Call finish.",
}


@tool("writes")
def request_operator_verdict(
    context: Context,
    question: Annotated[str, Field(min_length=1, max_length=2000)] = "Is the task done?",
    wait_s: Annotated[Number, between(0, 280)] = 50,
) -> Reply:
    """Take a fresh observation, show it to the operator, and wait for a verdict.

    `verdict` is success, failure, continue or abort. If `status` is "still waiting", call this
    again: it resumes the same request, and no answer is lost in between. finish needs a verdict
    other than continue, with no motion after it.

    Args:
        question: What the operator should judge.
        wait_s: The seconds after which to return "still waiting".
    """
    request = _open_request(context, question)
    await_answer(context, request, wait_s)
    about = {"request_id": request.id, "step": request.step}
    if not request.over.is_set():
        return Reply(about | {"status": "still waiting", "verdict": None})
    if request.answer is None:
        return Reply(about | {"status": "withdrawn, because the robot moved", "verdict": None})
    view = context.episode.observations.view(request.step, images=context.caller.wants_images)
    request.delivered = not context.caller.stop_reason
    if request.delivered:
        context.episode.operator.notes.delivered(request.id)
    said = {"verdict": request.answer, "notes": request.note, "next": _NEXT_STEPS[request.answer]}
    return Reply(about | {"status": "answered"} | said | view.data, view.images)


def await_answer(context: Context, request: Request, wait_s: float) -> None:
    context.caller.status = f"waiting for the operator to answer request {request.id}"
    deadline = time.monotonic() + wait_s
    while not context.caller.stop_reason and time.monotonic() < deadline:
        if request.over.wait(0.05) or context.episode.closed:
            break
    context.episode.operator.check_open()


@contextlib.contextmanager
def between_motions(episode: Episode) -> Iterator[None]:
    """Keep the robot still while a request is made."""
    if not episode.motion_lock.acquire(timeout=0 if episode.mover else 1):
        raise Refused("A motion is running. Wait for its result, or call stop.")
    try:
        episode.operator.check_open()
        if episode.finished:
            raise Refused("The episode is finished.")
        yield
    finally:
        episode.motion_lock.release()


def _open_request(context: Context, question: str) -> Request:
    """The request whose answer the agent has not had yet, or else a new one."""
    episode = context.episode
    with between_motions(episode):
        if request := episode.operator.unheard("verdict"):
            return request
        if episode.failure is not None:
            raise Fault(f"Nothing can be observed after a fault. {episode.failure} Call finish.")
        with episode.noting_faults():
            episode.state = episode.robot.state()
            step = episode.observations.record(episode.state)
        return episode.operator.ask("verdict", question, step)
