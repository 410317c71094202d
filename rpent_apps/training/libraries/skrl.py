"""skrl's `Runner`, on torch."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import skrl
import torch
from skrl.utils.runner.torch import Runner
from skrl.utils.spaces.torch import flatten_tensorized_space, tensorize_space

from bridges.rl.adapters.contract import bootstraps_time_outs
from bridges.rl.adapters.skrl import SkrlVecEnvWrapper
from rpent.errors import BadInput
from rpent.rl.env import BatchedEnv, Observations
from rpent_apps.training.configs.skrl import RunnerCfg
from rpent_apps.training.libraries.base import Policy, Setting


class Learner:
    """Trains, saves and loads a policy with skrl."""

    suffix = ".pt"

    def __init__(self, env: BatchedEnv, config: RunnerCfg, setting: Setting) -> None:
        skrl.logger.setLevel(logging.WARNING)
        skrl.logger.propagate = False
        self.env = SkrlVecEnvWrapper(env)
        if self.env.device.type != torch.device(setting.device).type:
            raise BadInput(f"skrl trains where the env is. Give --device {self.env.device}.")
        horizon, content = config.agent.rollouts, config.model_dump(by_alias=True)
        content["seed"] = setting.seed
        content["agent"]["experiment"] |= {
            "directory": str(setting.logs.parent),
            "experiment_name": setting.logs.name,
            "write_interval": horizon,
            "checkpoint_interval": 0,
        }
        content["trainer"] |= {
            "timesteps": (setting.iterations - setting.done) * horizon,
            "headless": True,
            "disable_progressbar": True,
            "close_environment_at_exit": False,
        }
        if not bootstraps_time_outs(env):
            content["agent"]["time_limit_bootstrap"] = False
        self.runner = Runner(self.env, content)
        self.agent = self.runner.agent
        if self.agent.cfg.time_limit_bootstrap:
            self._bootstrap_from_last_observations()

    def load(self, checkpoint: Path) -> None:
        self.agent.load(str(checkpoint))

    def save(self, file: BinaryIO) -> None:
        self.agent.save(file)

    def learn(self) -> None:
        self.runner.run()

    def policy(self) -> Policy:
        model = self.agent.policy.cpu().eval()
        normalize = self.agent.checkpoint_modules.get("observation_preprocessor")
        normalize = (normalize or torch.nn.Identity()).cpu()

        def act(
            observations: Observations, state: Sequence[torch.Tensor]
        ) -> tuple[torch.Tensor, Sequence[torch.Tensor]]:
            seen = normalize(_flat(self.env.observation_space, observations["policy"], "cpu"))
            actions, _ = model.compute({"observations": seen}, role="policy")
            if model._g_clip_actions or model._g_clip_mean_actions:
                actions = actions.clamp(model._g_min_actions.cpu(), model._g_max_actions.cpu())
            return actions, ()

        return Policy(act, [model, normalize])

    def close(self) -> None:
        if hasattr(self.agent, "writer"):
            self.agent.writer.close()

    def _bootstrap_from_last_observations(self) -> None:
        """Bootstrap a time-out from the final observation. skrl uses the next episode's first."""
        record, env = self.agent.record_transition, self.env

        def record_with_last(**step: Any) -> None:
            if step["truncated"].any() and (last := step["infos"].get("final_obs")):
                step["next_observations"] = _flat(env.observation_space, last["policy"], env.device)
                if "critic" in last:
                    step["next_states"] = _flat(env.state_space, last["critic"], env.device)
            record(**step)

        self.agent.record_transition = record_with_last


def _flat(space: Any, group: Any, device: Any) -> torch.Tensor:
    return flatten_tensorized_space(tensorize_space(space, group, device=device))
