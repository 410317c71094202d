"""The mobile Panda as RLDX-1 sees and drives it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from robots.robocasa.history import History
from robots.robocasa.names import ARM
from rpent.episode.context import Context
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array
from skills.models.contract import Observation
from skills.models.rldx.contract import BASE_MOTION, CLOSE, ROBOCASA
from skills.policy.adapter import PolicyAdapter

_KEPT = "rldx/history"
_FINGERS_REST_M = 0.001


class RoboCasaAdapter(PolicyAdapter):
    """Builds RLDX-1's observations, and runs its actions on the arm and the base."""

    contract = ROBOCASA
    # Policies trained in this simulator knock against things, briefly but hard.
    pressing_s = 1.0

    def __init__(self, context: Context, steps: int = 8, base_clip: float | None = None) -> None:
        """It runs the first `steps` actions of each chunk."""
        super().__init__(context)
        self.hand = self.hands[ARM]
        self.began_afresh = False
        self.steps_left = 0
        """The actions left in the running chunk."""
        self._steps = steps
        self._base_clip = 1.0 if base_clip is None else base_clip
        self._chunk_steps = steps

    def observe(self, instruction: str) -> Observation:
        """Observe. The history restarts if the instruction changed or another tool has moved."""
        episode = self.context.episode
        self._history, began = episode.scratch.get(_KEPT, (None, None))
        count = episode.run.action_count
        if not self._history or began != (instruction, count - self._history.steps):
            offsets = self.context.use_model("vla", lambda policy: policy.frame_offsets)
            look = partial(episode.robot.rpc.call, "robot.observe")
            self._history, self.began_afresh = History(instruction, offsets, look), True
            episode.scratch[_KEPT] = self._history, (instruction, count)
        seen: Observation = self._history.observation()
        return seen

    def forget(self) -> None:
        self.context.episode.scratch.pop(_KEPT, None)

    def admit(self, chunk: Array) -> Array:
        chunk = np.clip(chunk[: self._steps], -1, 1)
        chunk[:, BASE_MOTION] = np.clip(chunk[:, BASE_MOTION], -self._base_clip, self._base_clip)
        self.steps_left = self._chunk_steps = len(chunk)
        return chunk

    def act(self, action: Array) -> None:
        gap, robot = self.hand.state.opening, self.context.episode.robot
        self.context.advance(lambda: robot.step("robot.perform", action))
        if action[CLOSE] < 0.5:
            self.hand.note_grip(self.hand.info.max_opening)
        elif abs(self.hand.state.opening - gap) < _FINGERS_REST_M:
            # Noted only at rest, or fingers that are still closing would look like holding.
            self.hand.note_grip(0.0)
        self.steps_left -= 1
        self._history.advance(self.steps_left, self._chunk_steps)

    def go_home(self, starts: Mapping[str, Pose]) -> str:
        """Return the hand to its first pose relative to the base, which stays where it is."""
        first = _base(self.context.episode.observations.view(0, images=False).data["state"])
        now, hand = _base(self.context.state.shown), starts[ARM]
        rotation = now.rotation @ first.rotation.T @ hand.rotation
        return super().go_home({ARM: Pose(now.to_world(first.to_local(hand.position)), rotation)})


def _base(shown: Mapping[str, Any]) -> Pose:
    return Pose.from_quat(shown["robot0_base_pos"], shown["robot0_base_quat"])
