"""RL-Games' continuous PPO."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import torch
from rl_games.algos_torch.running_mean_std import RunningMeanStd, RunningMeanStdObs
from rl_games.common.algo_observer import IsaacAlgoObserver
from rl_games.torch_runner import Runner

from bridges.rl.adapters.rl_games import ENV_NAME, RlGamesVecEnvWrapper, register_rl_games_env
from rpent.errors import BadInput
from rpent.rl.env import BatchedEnv, Observations
from rpent_apps.training.configs.rl_games import RunnerCfg
from rpent_apps.training.libraries.base import Policy, Setting, memory_of


class Learner:
    """Trains, saves and loads a policy with RL-Games."""

    suffix = ".pth"

    def __init__(self, env: BatchedEnv, config: RunnerCfg, setting: Setting) -> None:
        self._done, about = setting.done, config.params.env
        self.env = RlGamesVecEnvWrapper(
            env,
            setting.device,
            about.clip_observations,
            about.clip_actions,
            about.model_dump()["obs_groups"],
            about.concate_obs_groups,
        )
        register_rl_games_env(self.env)
        params = {"torch_threads": torch.get_num_threads()} | config.params.model_dump()
        params["seed"] = setting.seed
        params["config"] |= {
            "env_name": ENV_NAME,
            "num_actors": self.env.num_envs,
            "device": setting.device,
            "device_name": setting.device,
            "multi_gpu": setting.distributed,
            "max_epochs": setting.iterations,
            "save_frequency": 0,
            "train_dir": str(setting.logs.parent),
            "full_experiment_name": setting.logs.name,
            # Rescaling actions to infinite bounds would make them NaN.
            "clip_actions": config.params.config.clip_actions and math.isfinite(about.clip_actions),
        }
        if params["config"].get("central_value_config") and not self.env.obs_groups["states"]:
            raise BadInput("central_value_config needs a group under env.obs_groups.states.")
        # The runner treats a seed of 0 as no seed.
        torch.manual_seed(setting.seed)
        self.runner = Runner(IsaacAlgoObserver())
        self.runner.load({"params": params})
        self.agent = self.runner.algo_factory.create(
            self.runner.algo_name, base_name="run", params=self.runner.params
        )

    def load(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self.agent.device, weights_only=False)
        self.agent.set_full_state_weights(state)
        self.agent.epoch_num = self._done
        self.agent.last_lr = self.agent.optimizer.param_groups[0]["lr"]

    def save(self, file: BinaryIO) -> None:
        torch.save(self.agent.get_full_state_weights(), file)

    def learn(self) -> None:
        self.agent.train()

    def policy(self) -> Policy:
        model = self.agent.model.cpu().eval()
        network, normalize = model.a2c_network, _traceable_normalizer(model)
        rnn = network.a_rnn if network.is_rnn() and network.is_separate_critic() else None
        stretch = float(self.env.action_space.high.max()) if self.agent.clip_actions else None

        def act(
            observations: Observations, state: Sequence[torch.Tensor]
        ) -> tuple[torch.Tensor, Sequence[torch.Tensor]]:
            seen = normalize(self.agent._preproc_obs(self.env.gather(observations, "obs")))
            # A separate critic has a recurrent state too, which no action depends on.
            both = (*state, *state) if rnn else tuple(state)
            mean, _, _, after = network({"obs": seen, "rnn_states": both})
            actions = mean if stretch is None else mean.clamp(-1, 1) * stretch
            return self.env.clip(actions), after[: len(state)] if state else ()

        state = memory_of((rnn or network.rnn).rnn) if network.is_rnn() else {}
        return Policy(act, [network, normalize], self.env.obs_groups["obs"], state)

    def close(self) -> None:
        if self.agent.writer is not None:
            self.agent.writer.close()


def _traceable_normalizer(model: Any) -> torch.nn.Module:
    """A plain copy of the model's normalizer, which is TorchScript that ONNX cannot export."""
    if not model.normalize_input:
        return torch.nn.Identity()
    kind = RunningMeanStdObs if isinstance(model.obs_shape, dict) else RunningMeanStd
    plain = kind(model.obs_shape)
    plain.load_state_dict(model.running_mean_std.state_dict())
    return plain.eval()
