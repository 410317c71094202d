"""Runs a policy chunk by chunk: observe, ask, check the whole reply, then act."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rpent.errors import ModelFault, Stopped
from rpent.geometry.vectors import Array
from skills.models.contract import Observation
from skills.models.options import ModelOptions
from skills.models.policy import Policy
from skills.policy.adapter import PolicyAdapter


class Rollout:
    """One policy acting on one instruction, through a robot's `PolicyAdapter`."""

    def __init__(self, body: PolicyAdapter, instruction: str, steps: int | None = None) -> None:
        """`steps` is the length that every chunk must have."""
        self.body = body
        self.instruction = instruction
        self.chunks_used = 0
        self._context = body.context
        self._steps = steps
        self._pressing_since = 0

    def run(self, max_chunks: int, done: Callable[[], bool] = lambda: False) -> dict[str, Any]:
        """Act until `done`, which is asked after each action. Gives the result's shared keys."""
        try:
            ending = self._run(max_chunks, done)
        except Stopped as stopped:
            ending = stopped.reason
        return {
            "reached": ending in ("reached", "task_solved"),
            "stop_reason": ending,
            "instruction": self.instruction,
            "chunks_used": self.chunks_used,
            "max_chunks": max_chunks,
        }

    def forget(self) -> None:
        """Have the policy start afresh, although nothing has changed."""
        self._context.episode.scratch.pop("vla/left_at", None)

    def predict(self) -> Array:
        """The checked actions for this moment. Nothing moves."""
        if not self.chunks_used:
            # Load the model first: that may take minutes, and the observation would be stale.
            self._context.use_model("vla", lambda policy: None)
        reply = self.ask(self.body.observe(self.instruction))
        try:
            return self.body.admit(self.body.contract.chunk(reply, self._steps))
        except ModelFault as fault:
            self._context.episode.run.event("model_fault", model="vla", error=str(fault))
            raise ModelFault(f"{fault} None of that chunk was run.") from None

    def ask(self, observation: Observation) -> Any:
        """The policy's reply, unchecked."""
        options, scratch = self._context.episode.options, self._context.episode.scratch
        assert isinstance(options, ModelOptions)
        # What a policy remembers is stale once anything else has moved the robot.
        moment = self.instruction, self._context.episode.run.action_count
        fresh = scratch.get("vla/left_at") != moment

        def infer(policy: Policy) -> Any:
            if fresh:
                policy.reset()
            return policy.infer(observation, options.vla_timeout_s)

        return self._context.use_model("vla", infer)

    def _run(self, max_chunks: int, done: Callable[[], bool]) -> str:
        context, episode = self._context, self._context.episode
        while self.chunks_used < max_chunks:
            context.caller.status = f"chunk {self.chunks_used + 1} of {max_chunks}"
            actions = self.predict()
            self.chunks_used += 1
            for action in actions:
                self.body.act(action)
                episode.scratch["vla/left_at"] = self.instruction, episode.run.action_count
                if done():
                    return "reached"
                if self._pressed_too_long():
                    return "force_limit"
        return "max_chunks"

    def _pressed_too_long(self) -> bool:
        if not self.body.overloaded:
            self._pressing_since = self._context.ticks
        ticks = self._context.ticks - self._pressing_since
        return ticks * self._context.info.tick_s > self.body.pressing_s
