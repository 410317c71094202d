"""Stable-Baselines3's config: the arguments of its `PPO`, and a few for the run."""

from __future__ import annotations

import math

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from rpent_apps.training.configs.base import SEED, AgentConfig, ExtensibleConfig, TrainingPlan


class RunnerCfg(AgentConfig, ExtensibleConfig):
    """A whole Stable-Baselines3 config. Keys that are not declared here go to `PPO`."""

    seed: NonNegativeInt = SEED
    policy: str = "MlpPolicy"
    n_timesteps: PositiveInt
    """The total over all envs."""
    n_steps: PositiveInt = 2048
    n_minibatches: PositiveInt | None = None
    normalize_input: bool = False
    normalize_value: bool = False
    clip_obs: PositiveFloat = 100.0

    def plan(self, num_envs: int) -> TrainingPlan:
        iterations = math.ceil(self.n_timesteps / (self.n_steps * num_envs))
        return TrainingPlan(self.n_steps, iterations, self.seed)
