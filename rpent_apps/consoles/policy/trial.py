"""The console's tools. They pass the same gate as an agent's, and save every prediction."""

from __future__ import annotations

import io
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from rpent.arguments import Count, between
from rpent.episode.context import Context
from rpent.episode.episode import Episode
from rpent.errors import ModelFault, Refused
from rpent.files.jsonfiles import write_json, write_whole
from rpent.records import FORMAT_VERSION
from rpent.tool import Tool
from skills.models.contract import Observation, as_numbers
from skills.policy.adapter import PolicyAdapter
from skills.policy.rollout import Rollout

PREDICTIONS = "predictions"


class Trial:
    """Tries a policy on an episode's robot: predict only, run it, or reset."""

    def __init__(
        self,
        episode: Episode,
        body: type[PolicyAdapter],
        instruction: str | None,
        steps: int | None,
    ) -> None:
        self.episode = episode
        self.instruction = instruction or episode.info.task_language
        self.tools = [
            Tool(self.policy_infer, "writes"),
            Tool(self.policy_run, "moves"),
            Tool(self.policy_reset, "moves"),
        ]
        self._body = body
        self._steps = steps or body.usual_steps
        self._starts = {name: arm.pose for name, arm in episode.state.arms.items()}
        self._saved: list[Path] = []

    def policy_infer(self, context: Context) -> dict[str, Any]:
        """Ask the policy for one chunk, check it and save it. Nothing moves."""
        if self.episode.mover is not None:
            raise Refused("A motion is running. Wait for its result.")
        return {"actions": self._rollout(context).predict(), "saved": self._saved[-1]}

    def policy_run(
        self, context: Context, chunks: Annotated[Count, between(1, 20)]
    ) -> dict[str, Any]:
        """Let the policy drive the robot.

        Args:
            chunks: How many fresh predictions to run.
        """
        report = self._rollout(context).run(chunks)
        if report["stop_reason"] == "max_chunks":
            report |= {"reached": True, "stop_reason": "reached"}
        return report

    def policy_reset(self, context: Context, drop: bool = False) -> dict[str, Any]:
        """Take the arms back to where a policy begins, and open the hands that are empty.

        Args:
            drop: First open every hand, wherever it is.
        """
        body = self._body(context)
        for hand in body.hands.values():
            if drop or not hand.holding:
                hand.grip(hand.info.max_opening)
        ending = body.go_home(self._starts)
        holding = any(hand.holding for hand in body.hands.values())
        return {"reached": ending == "reached", "stop_reason": ending, "holding": holding}

    def _rollout(self, context: Context) -> Rollout:
        return _SavedRollout(self._body(context), self.instruction, self._steps, self._next_file)

    def _next_file(self) -> Path:
        self._saved.append(self.episode.run.folder / PREDICTIONS / f"{len(self._saved):04}.json")
        return self._saved[-1]


class _SavedRollout(Rollout):
    """Saves the input before the policy is asked, and the reply before it is checked or run."""

    def __init__(
        self,
        body: PolicyAdapter,
        instruction: str,
        steps: int | None,
        next_file: Callable[[], Path],
    ) -> None:
        super().__init__(body, instruction, steps)
        self._next_file = next_file

    def ask(self, observation: Observation) -> Any:
        path = self._next_file()
        arrays = {key: value for key, value in observation.items() if isinstance(value, np.ndarray)}
        self._save(path, arrays)
        try:
            reply = super().ask(observation)
        except ModelFault as fault:
            self._save(path, arrays, error=str(fault))
            raise
        if (actions := as_numbers(reply)) is None:
            self._save(path, arrays, error=f"The reply is not an array of numbers: {reply!r:.200}")
        else:
            self._save(path, arrays | {"actions": actions})
        return reply

    def _save(self, path: Path, arrays: dict[str, Any], error: str | None = None) -> None:
        packed, episode = io.BytesIO(), self.body.context.episode
        np.savez(packed, format_version=FORMAT_VERSION, **arrays)
        write_whole(path.with_suffix(".npz"), packed.getvalue())
        about = {
            "format_version": FORMAT_VERSION,
            "instruction": self.instruction,
            "step": episode.observations.latest,
            "control_step": episode.run.action_count,
            "shapes": {key: array.shape for key, array in arrays.items()},
            **{key: arrays.get(key) for key in ("states", "actions")},
            "error": error,
        }
        write_json(path, about)
