"""The two tools that begin a new attempt. Only an exploration has one of them."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from rpent.arguments import Number, between
from rpent.episode.context import Context
from rpent.episode.env_process import load_task
from rpent.errors import Fault, Refused, RpentError
from rpent.operator.verdict_tool import await_answer, between_motions
from rpent.tool import Reply, Tool, tool

if TYPE_CHECKING:
    from rpent.episode.attempts import Attempts
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit

Words = Annotated[str, Field(min_length=1, max_length=2000)]
_WAIT_S = 50


def with_reset(toolkit: Toolkit, spec: EnvSpec) -> Toolkit:
    assisted = Tool(request_scene_reset, "moves", consent=_await_done)
    return toolkit.plus([assisted if spec.judged_by_operator else reset])


@tool("moves")
def reset(context: Context, reason: Words) -> dict[str, Any]:
    """Give up this attempt, and begin the next from the same starting scene.

    The steps so far stay on record, and their numbers go on.

    Args:
        reason: What went wrong, and what you will do differently.
    """
    # Capture the failed attempt's last images, as its evidence.
    context.episode.observations.view()
    _reload(context)
    return _begun(context)


def request_scene_reset(
    context: Context,
    reason: Words,
    expected_scene_state: Words = "The task's starting scene.",
    wait_s: Annotated[Number, between(0, 280)] = _WAIT_S,
) -> dict[str, Any]:
    """Ask the operator to set up the scene. Once they have, the robot resets and an attempt begins.

    Call this before the first attempt too. Motion is off from the request until a reset has
    succeeded. If `status` is "still waiting", call this again: it resumes the same request.

    Args:
        reason: Why: the first attempt, or what went wrong in the last.
        expected_scene_state: What the operator should put where.
        wait_s: The seconds after which to return "still waiting".
    """
    episode = context.episode
    assert episode.spec.reset_robot is not None
    try:
        episode.robot.check_sensors()
        ending = episode.spec.reset_robot(context)
        if ending == "reached":
            episode.robot.check_sensors()
    except RpentError as error:
        with contextlib.suppress(Fault):
            episode.operator.note("reset_failed", result=str(error))
        raise
    finally:
        episode.scratch.clear()
    if ending != "reached":
        episode.operator.note("reset_failed", result=ending)
        advice = "No attempt has begun, and motion stays off. Call request_scene_reset again."
        return {"reached": False, "stop_reason": ending, "next": advice}
    if episode.options.simulated():
        # An operator cannot rearrange a twin's scene, so it is reloaded.
        _reload(context)
    return _begun(context)


def _await_done(
    context: Context, reason: str, expected_scene_state: str = "", wait_s: float = _WAIT_S
) -> Reply | None:
    """Wait for the operator to confirm the reset, and then return None. One answer allows one."""
    episode, operator = context.episode, context.episode.operator
    episode.wait_ready(context.caller)
    with between_motions(episode):
        request = operator.unheard("reset")
        if request is None:
            episode.check_no_fault()
            _attempts(context).check_one_is_left()
            _attempts(context).scene_ready = False
            wanted = expected_scene_state and f" Expected: {expected_scene_state}"
            question = f"Please reset the scene. {reason}{wanted}"
            about = {"reason": reason, "expected_scene_state": expected_scene_state}
            request = operator.ask("reset", question, episode.observations.latest, **about)
    await_answer(context, request, wait_s)
    if not request.over.is_set() or context.caller.stop_reason:
        return Reply({"request_id": request.id, "status": "still waiting", "scene_ready": False})
    with between_motions(episode):
        if request.answer != "done" or operator.unheard("reset") is not request:
            raise Refused(f"Request {request.id} no longer stands. Call request_scene_reset again.")
        request.delivered = True
    return None


def _reload(context: Context) -> None:
    episode = context.episode
    episode.observations.leave()
    episode.observations.advance()
    context.moved = True
    load_task(episode.robot.rpc, episode.options)
    episode.info, episode.state = episode.robot.info(), episode.robot.state()
    episode.scratch.clear()


def _begun(context: Context) -> dict[str, Any]:
    attempts, request = _attempts(context), context.episode.operator.last_answered
    number, most = attempts.number + 1, attempts.session.max_attempts
    report = {"reached": True, "stop_reason": "reached", "attempt": number}
    report["attempts_left"] = most - number if most else None
    if request and not context.caller.stop_reason:
        context.episode.operator.notes.delivered(request.id)
    return report | ({"operator_notes": request.note} if request else {})


def _attempts(context: Context) -> Attempts:
    assert context.episode.attempts is not None
    return context.episode.attempts
