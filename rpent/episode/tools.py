"""The tools that every robot has for its episode: look, stop and finish."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field

from rpent.arguments import Count
from rpent.episode.context import Context
from rpent.errors import Fault, Refused
from rpent.tool import Reply, tool


@tool()
def view_env_state(context: Context, step: Count = -1) -> Reply:
    """Show the task, the robot's state and each camera's image. Call this first.

    Every moving tool returns the same, so there is no need to call this after one.

    Args:
        step: The step to show; 0 is the start and -1 the latest.
    """
    episode = context.episode
    if episode.failure is None and episode.mover is None:
        try:
            episode.robot.state()
        except Fault as fault:
            episode.fail(fault)
    if episode.failure is not None:
        episode.observations.leave()
    reply = episode.observations.view(step, images=context.caller.wants_images)
    if episode.info.guarded and episode.failure is None:
        reply.data["safety_now"] = asdict(episode.operator.safety())
    if episode.failure is not None:
        reply.data.update(stale=True, stale_reason=episode.shown(episode.failure))
    elif episode.mover is not None:
        reply.data.update(stale=True, stale_reason="A motion is running; this is from before it.")
    return reply


@tool("writes", needs_robot=False)
def stop(context: Context) -> dict[str, Any]:
    """End the running motion within one control step. The robot may move again afterwards."""
    return {"stopped": context.episode.stop_motion("stopped")}


@tool("writes")
def finish(
    context: Context, status: Annotated[str, Field(min_length=1, max_length=40)], summary: str
) -> dict[str, Any]:
    """End the episode and lock motion. Your claim is stored beside the measured outcome.

    Args:
        status: How you think it went: success, failure or stuck.
        summary: What you did, and what worked or did not.
    """
    episode = context.episode
    if not episode.motion_lock.acquire(blocking=False):
        raise Refused("A motion is running. Wait for its result, or call stop.")
    try:
        if episode.claim is not None:
            raise Refused(f"finish was already called, with status {episode.claim!r}.")
        with episode.operator.finishing():
            episode.run.event("claim", status=status, summary=summary)
            episode.claim = status
    finally:
        episode.motion_lock.release()
    return {"status": status, "summary": summary, "_finish": True, "success": episode.shown_success}


EPISODE_TOOLS = (view_env_state, stop, finish)
