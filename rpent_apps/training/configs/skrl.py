"""The config of skrl's `Runner`."""

from __future__ import annotations

import math
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from rpent_apps.training.configs.base import (
    SAVE_INTERVAL,
    SEED,
    AgentConfig,
    ExtensibleConfig,
    ForLibrary,
    TrainingPlan,
)


class _Experiment(ExtensibleConfig):
    checkpoint_interval: NonNegativeInt | Literal["auto"] = "auto"


class _Agent(ExtensibleConfig):
    kind: Literal["PPO", "ppo"] = Field("PPO", alias="class")
    rollouts: PositiveInt = 16
    experiment: _Experiment = _Experiment()


class _Trainer(ExtensibleConfig):
    kind: str = Field("SequentialTrainer", alias="class")
    timesteps: PositiveInt
    """The steps of each env."""


class RunnerCfg(AgentConfig, ExtensibleConfig):
    """A whole skrl config: its models, memory, agent and trainer."""

    seed: NonNegativeInt = SEED
    models: dict[str, ForLibrary]
    memory: dict[str, ForLibrary] = Field(default={"class": "RandomMemory", "memory_size": -1})
    agent: _Agent
    trainer: _Trainer

    def plan(self, num_envs: int) -> TrainingPlan:
        horizon, steps = self.agent.rollouts, self.agent.experiment.checkpoint_interval
        interval = SAVE_INTERVAL if steps == "auto" else math.ceil(steps / horizon)
        iterations = math.ceil(self.trainer.timesteps / horizon)
        return TrainingPlan(horizon, iterations, self.seed, interval or SAVE_INTERVAL)
