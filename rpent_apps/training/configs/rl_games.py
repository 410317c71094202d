"""The config of RL-Games' `Runner`, with the `env` section that Isaac Lab adds to it."""

from __future__ import annotations

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt

from rpent_apps.training.configs.base import (
    SAVE_INTERVAL,
    SEED,
    AgentConfig,
    ExtensibleConfig,
    ForLibrary,
    TrainingPlan,
)


class _Env(BaseModel):
    model_config = ConfigDict(extra="forbid")

    clip_observations: PositiveFloat = math.inf
    clip_actions: PositiveFloat = math.inf
    obs_groups: dict[Literal["obs", "states"], list[str]] | None = None
    concate_obs_groups: bool = True


class _Algo(ExtensibleConfig):
    name: Literal["a2c_continuous"] = "a2c_continuous"


class _Model(ExtensibleConfig):
    name: Literal["continuous_a2c_logstd", "continuous_a2c"] = "continuous_a2c_logstd"


class _Config(ExtensibleConfig):
    name: str = "policy"
    horizon_length: PositiveInt
    max_epochs: PositiveInt
    save_frequency: NonNegativeInt = SAVE_INTERVAL
    clip_actions: bool = True
    """Whether actions in -1 to 1 are rescaled to the env's `clip_actions`."""


class _Params(ExtensibleConfig):
    seed: NonNegativeInt = SEED
    env: _Env = _Env()
    algo: _Algo = _Algo()
    model: _Model = _Model()
    network: dict[str, ForLibrary]
    config: _Config


class RunnerCfg(AgentConfig, ExtensibleConfig):
    """A whole RL-Games config, with everything under `params`."""

    params: _Params

    def plan(self, num_envs: int) -> TrainingPlan:
        config = self.params.config
        interval = config.save_frequency or SAVE_INTERVAL
        return TrainingPlan(config.horizon_length, config.max_epochs, self.params.seed, interval)
