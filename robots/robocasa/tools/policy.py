"""Tools that hand the robot to RLDX-1."""

from typing import Annotated, Any

from pydantic import Field

from robots.robocasa.policy_adapter import RoboCasaAdapter
from rpent.arguments import Count, Number, between
from rpent.episode.context import Context
from rpent.errors import BadInput
from rpent.geometry.vectors import length, vector
from rpent.tool import tool
from skills.policy.rollout import Rollout

_STATUSES = {"max_chunks": "cap", "reached": "settled"}
# Fingers whose gap changes by less than this over a chunk are still.
_STILL_GAP_M = 0.006


@tool("moves", model="vla")
def rldx_skill(
    context: Context,
    prompt: Annotated[str, Field(max_length=500)] = "",
    use_prompt: bool = False,
    max_chunks: Annotated[Count, between(1, 500)] = 70,
    base_clip: Annotated[Number, between(0, 1)] | None = None,
    force_reset: bool = False,
    n_action_steps: Annotated[Count, between(1, 64)] = 8,
    settle_patience: Annotated[Count, between(1, 9999)] = 999,
    settle_eps: Annotated[Number, between(0, 0.5)] = 0.012,
) -> dict[str, Any]:
    """Let the VLA, RLDX-1, drive the arm and the base from the cameras.

    `status` is cap or settled. Neither means that the task is done, so run a few chunks at a time
    and look. `grasped` says that the hand holds something now, and `grasp_detected` that it did at
    some time. The next call goes on with the policy's memory, unless the instruction changes or
    another tool has moved the robot.

    Args:
        prompt: An instruction for the policy. It is only logged, unless use_prompt is set.
        use_prompt: Give the policy your prompt in place of the task's own instruction.
        max_chunks: The most chunks of actions to run.
        base_clip: The greatest speed of the base and the torso, as in move_base.
        force_reset: Start without the policy's memory and earlier images.
        n_action_steps: How many of a chunk's actions to run before the policy looks again.
        settle_patience: Stop after this many chunks in a row in which the hand stays still.
        settle_eps: How far a still hand may move in a chunk, in metres.
    """
    if use_prompt and not prompt.strip():
        raise BadInput("use_prompt needs a prompt. Give one, or leave use_prompt out.")
    instruction = prompt if use_prompt else context.info.task_language
    adapter = RoboCasaAdapter(context, n_action_steps, base_clip)
    rollout, watch = Rollout(adapter, instruction), _Watch(adapter, settle_patience, settle_eps)
    if force_reset:
        adapter.forget()
        rollout.forget()
    outcome = rollout.run(max_chunks, watch.settled)
    ending = outcome["stop_reason"]
    return outcome | watch.report() | {"status": _STATUSES.get(ending, ending)}


rldx_arm = rldx_skill.variant(
    "rldx_arm",
    "Like rldx_skill, with the base held to small motions, for work that is within reach.",
    base_clip=0.1,
)


class _Watch:
    """Tracks the hand's lift, contact and stillness during a rollout."""

    def __init__(self, adapter: RoboCasaAdapter, patience: int, still_m: float) -> None:
        self._adapter = adapter
        self._patience = patience
        self._still_m = still_m
        self._start = adapter.context.state.shown["robot0_base_pos"][:2]
        self._before = adapter.hand.state
        self._lowest, self._peak_lift = float(adapter.hand.pose.position[2]), 0.0
        self._still_chunks, self._touched = 0, False

    def settled(self) -> bool:
        """Whether the hand has settled. Call this after every action."""
        now, before = self._adapter.hand.state, self._before
        self._lowest = min(self._lowest, now.pose.position[2])
        self._peak_lift = max(self._peak_lift, now.pose.position[2] - self._lowest)
        self._touched |= self._adapter.context.state.shown["grasp_contact"]
        if not self._adapter.steps_left:
            still = length(now.pose.position - before.pose.position) < self._still_m
            still &= abs(now.opening - before.opening) < _STILL_GAP_M
            self._before, self._still_chunks = now, self._still_chunks + 1 if still else 0
        return self._still_chunks >= self._patience

    def report(self) -> dict[str, Any]:
        shown, held_apart = self._adapter.context.state.shown, self._adapter.hand.holding
        grasped = shown["grasp_contact"] or held_apart
        return {
            "history_reset": self._adapter.began_afresh,
            "grasped": grasped,
            "grasp_detected": self._touched or grasped,
            "grasp_contact": shown["grasp_contact"],
            "held_apart": held_apart,
            "peak_lift": self._peak_lift,
            "base_drift": length(vector(shown["robot0_base_pos"][:2]) - self._start),
        }
