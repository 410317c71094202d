"""Stable-Baselines3's `PPO`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common import logger
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from bridges.rl.adapters.sb3 import Sb3VecEnvWrapper, process_sb3_cfg
from rpent.rl.env import BatchedEnv, Observations
from rpent_apps.training.configs.sb3 import RunnerCfg
from rpent_apps.training.libraries.base import Policy, Setting

_OURS = {"n_timesteps", "normalize_input", "normalize_value", "clip_obs"}


class Learner:
    """Trains, saves and loads a policy with Stable-Baselines3."""

    suffix = ".zip"

    def __init__(self, env: BatchedEnv, config: RunnerCfg, setting: Setting) -> None:
        self._setting = setting
        self.env = Sb3VecEnvWrapper(env)
        arguments = process_sb3_cfg(config.model_dump(exclude=_OURS), self.env.num_envs)
        space = self.env.observation_space
        parts = space.spaces if isinstance(space, spaces.Dict) else {None: space}
        self._normalized = [
            key
            for key, part in parts.items()
            if config.normalize_input and not is_image_space(part, normalized_image=True)
        ]
        self.normalizer = VecNormalize(
            self.env,
            norm_obs=bool(self._normalized),
            norm_obs_keys=self._normalized if isinstance(space, spaces.Dict) else None,
            norm_reward=config.normalize_value,
            clip_obs=config.clip_obs,
            clip_reward=math.inf,
            gamma=arguments.get("gamma", 0.99),
        )
        own = {"env": self.normalizer, "seed": setting.seed, "device": setting.device}
        self.model = PPO(**arguments | own)
        self.model.set_logger(logger.configure(str(setting.logs), ["tensorboard", "stdout"]))

    def load(self, checkpoint: Path) -> None:
        data, parameters, _ = load_from_zip_file(checkpoint, device=self.model.device)
        self.model.set_parameters(parameters)
        vars(self.normalizer).update(data["normalization"])

    def save(self, file: BinaryIO) -> None:
        """Save for `PPO.load`, with the `VecNormalize` statistics in `normalization`."""
        kept = vars(self.normalizer)
        self.model.normalization = {key: kept[key] for key in ("obs_rms", "ret_rms") if key in kept}
        self.model.save(file)

    def learn(self) -> None:
        batch = self.model.n_steps * self.env.num_envs
        self.model.num_timesteps = self._setting.done * batch
        left = self._setting.iterations - self._setting.done
        self.model.learn(left * batch, reset_num_timesteps=False)

    def policy(self) -> Policy:
        network = self.model.policy.cpu().eval()
        bounds = self.env.action_space.low, self.env.action_space.high
        low, high = (torch.tensor(bound, dtype=torch.float32) for bound in bounds)

        def act(
            observations: Observations, state: Sequence[torch.Tensor]
        ) -> tuple[torch.Tensor, Sequence[torch.Tensor]]:
            seen = self._prepared(self.env.convert(observations))
            features = network.extract_features(seen)
            features = features if network.share_features_extractor else features[0]
            actions = network.action_net(network.mlp_extractor.forward_actor(features))
            if network.squash_output:
                return low + (actions.tanh() + 1) / 2 * (high - low), ()
            return actions.clamp(low, high), ()

        return Policy(act, [network])

    def close(self) -> None:
        self.model.logger.close()

    def _prepared(self, seen: Any, key: str | None = None) -> Any:
        """Normalize and transpose in torch, as `VecNormalize` and `VecTransposeImage` do."""
        if isinstance(seen, dict):
            return {name: self._prepared(part, name) for name, part in seen.items()}

        def own(whole: Any) -> Any:
            return whole if key is None else whole[key]

        if key in self._normalized:
            moments, limit = own(self.normalizer.obs_rms), self.normalizer.clip_obs
            spread = torch.tensor(moments.var + self.normalizer.epsilon).sqrt()
            return (
                ((seen.double() - torch.tensor(moments.mean)) / spread).float().clamp(-limit, limit)
            )
        turned = own(self.model.observation_space).shape != own(self.env.observation_space).shape
        return seen.permute(0, 3, 1, 2) if turned else seen
