"""The three stages of carrying a piece across the desk. One VLA runs them all."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from robots.dual_franka.policy_adapter import FrankaAdapter
from robots.dual_franka.vla_options import VlaOptions
from rpent.arguments import Count, between
from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.tool import tool
from skills.motion.arm import Arm
from skills.policy.rollout import Rollout

Prompt = Annotated[str, Field(max_length=2000)]
Chunks = Annotated[Count, between(1, 20)]

_GRASP_RISE_M, _PLACE_RISE_M = 0.15, 0.10
_HANDOFF_WAIT_S = 1.5


class _Since:
    """What has happened since a hand was last told to close, or to open."""

    def __init__(self, hand: Arm, *, closed: bool) -> None:
        self._hand, self._closed = hand, closed
        self._was = self._is_so()
        self._tick: int | None = None
        self._lowest = 0.0

    def risen(self, metres: float) -> bool:
        return self._happened() and self._hand.pose.position[2] - self._lowest >= metres

    def waited(self, seconds: float) -> bool:
        context = self._hand.context
        ticks = round(seconds / context.info.tick_s)
        return self._happened() and context.ticks - (self._tick or 0) >= ticks

    def _is_so(self) -> bool:
        return (self._hand.hand.opening == 0) == self._closed

    def _happened(self) -> bool:
        now, height = self._is_so(), float(self._hand.pose.position[2])
        if now != self._was:
            self._tick = self._hand.context.ticks if now else None
            self._was, self._lowest = now, height
        self._lowest = min(self._lowest, height)
        return self._tick is not None


@tool("moves", model="vla")
def vla_right_grasp(
    context: Context, prompt: Prompt = "", max_chunks: Chunks = 20
) -> dict[str, Any]:
    """Let the VLA grasp a piece with the right hand. It ends once that has closed and risen 15 cm.

    The VLA chooses the piece, so first move the right hand near the one you want. It may move
    both arms. Check `holding`.

    Args:
        prompt: What you intend, for the record. The VLA only gets the sentence it was trained on.
        max_chunks: The most predictions to run. Each lasts about two seconds.
    """
    right = Arm(context, "right")
    if right.holding:
        raise Refused("The right hand already holds something. Call vla_handoff or open_gripper.")
    closing = _Since(right, closed=True)
    report = _run(context, max_chunks, lambda: closing.risen(_GRASP_RISE_M))
    return _with_hold(report, right, otherwise="empty_grasp")


@tool("moves", model="vla")
def vla_handoff(context: Context, prompt: Prompt = "", max_chunks: Chunks = 20) -> dict[str, Any]:
    """Let the VLA pass a piece from right hand to left. It ends 1.5 s after the right opens.

    `holding` tells whether the left hand has it.

    Args:
        prompt: What you intend, for the record.
        max_chunks: The most predictions to run. Each lasts about two seconds.
    """
    right = Arm(context, "right")
    if not right.holding:
        raise Refused("The right hand holds nothing. Call vla_right_grasp first.")
    opening = _Since(right, closed=False)
    report = _run(context, max_chunks, lambda: opening.waited(_HANDOFF_WAIT_S))
    return _with_hold(report, Arm(context, "left"), otherwise="dropped")


@tool("moves", model="vla")
def vla_left_place(
    context: Context, prompt: Prompt = "", max_chunks: Chunks = 20
) -> dict[str, Any]:
    """Let the VLA set down the left hand's piece. It ends once that has opened and risen 10 cm.

    The VLA chooses the place. Look at the image to see where the piece lies.

    Args:
        prompt: What you intend, for the record.
        max_chunks: The most predictions to run. Each lasts about two seconds.
    """
    left = Arm(context, "left")
    if not left.holding:
        raise Refused("The left hand holds nothing. Call vla_handoff first.")
    opening = _Since(left, closed=False)
    report = _run(context, max_chunks, lambda: opening.risen(_PLACE_RISE_M))
    return report | {"released": bool(left.hand.opening), "holding": left.holding}


def _run(context: Context, max_chunks: int, done: Callable[[], bool]) -> dict[str, Any]:
    options = context.episode.options
    assert isinstance(options, VlaOptions)
    return Rollout(FrankaAdapter(context), options.instruction()).run(max_chunks, done)


def _with_hold(report: dict[str, Any], hand: Arm, otherwise: str) -> dict[str, Any]:
    """Count a stage as reached only if this hand holds something once its fingers rest."""
    if report["stop_reason"] in ("reached", "max_chunks") and hand.hand.opening == 0:
        hand.grip(0.0)
    if report["reached"] and not hand.holding:
        report |= {"reached": False, "stop_reason": otherwise}
    return report | {"holding": hand.holding, "opening": hand.state.opening}
