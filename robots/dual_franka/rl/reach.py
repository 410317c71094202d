"""From a random posture, bring the fingertips to a random point and keep them there."""

from __future__ import annotations

from typing import Any

import numpy as np

from robots.dual_franka.rl.env import PRIVILEGED, ArmEnv, Outcome
from robots.dual_franka.rl.model import CONTROL_PERIOD_S, arm_spec
from rpent.geometry.clusters import Indices
from rpent.geometry.vectors import Array
from rpent.rl.description import Action, EnvDescription, Goal, Term
from rpent.rl.terms import Situation, norms

_GOAL = Goal(low=(0.3, -0.35, 0.03), high=(0.65, 0.35, 0.55), tolerance_m=0.02)
_STEP_M = 0.02
_SEEN = [
    Term(name="hand_to_target", shape=(3,), scale=10),
    Term(name="hand_velocity", shape=(3,), scale=5),
]


class Reach(ArmEnv):
    """The `reach` task: move the fingertips to a target point."""

    description = EnvDescription(
        task="reach",
        robot="dual_franka",
        summary="Move the fingertips to a point.",
        control_period_s=CONTROL_PERIOD_S,
        max_steps=60,
        observations={"policy": _SEEN, "critic": [*_SEEN, *PRIVILEGED]},
        action=Action(kind="hand_step", size=3, scale=_STEP_M),
        goal=_GOAL,
    )

    def _models(self) -> list[Any]:
        return [arm_spec().compile()] * self.num_envs

    def _draw(self, envs: Indices) -> Array:
        targets, hands = self._random.uniform(_GOAL.low, _GOAL.high, (2, len(envs), 3))
        return np.concatenate([targets, self.chain.solve(hands)], axis=1)

    def _judge(self, before: Situation, after: Situation) -> Outcome:
        """Reward progress at any distance, and add a bonus that grows near the target."""
        was, error = (norms(now.target - now.hand)[:, 0] for now in (before, after))
        reward = 0.1 * ((was - error) / _STEP_M + np.exp(-error / _GOAL.tolerance_m))
        return Outcome(reward, error, terminated=np.zeros(self.num_envs, dtype=bool))
