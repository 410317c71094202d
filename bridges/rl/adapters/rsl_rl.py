"""A batched env as RSL-RL's `VecEnv`."""

from __future__ import annotations

from typing import Any

import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from bridges.rl.adapters.contract import bootstraps_time_outs, check_env
from rpent.rl.env import BatchedEnv, Observations


class RslRlVecEnvWrapper(VecEnv):  # type: ignore[misc]
    """Wraps a `BatchedEnv` for RSL-RL, with the arguments of Isaac Lab's wrapper."""

    def __init__(self, env: BatchedEnv, clip_actions: float | None = None) -> None:
        """Resets the env, which RSL-RL never does. `clip_actions` also becomes the bounds of the
        env's own action space."""
        check_env(env, "max_episode_length", "episode_length_buf")
        self.env, self.unwrapped, self.clip_actions = env, env.unwrapped, clip_actions
        self.num_envs, self.device = self.unwrapped.num_envs, self.unwrapped.device
        self.cfg = getattr(self.unwrapped, "cfg", {})
        self.max_episode_length = self.unwrapped.max_episode_length
        self.num_actions = spaces.flatdim(self.unwrapped.single_action_space)
        if clip_actions is not None:
            bounded = spaces.Box(-clip_actions, clip_actions, (self.num_actions,))
            self.unwrapped.single_action_space = bounded
            self.unwrapped.action_space = batch_space(bounded, self.num_envs)
        self.reset()

    @property
    def observation_space(self) -> spaces.Space:
        return self.env.observation_space

    @property
    def action_space(self) -> spaces.Space:
        return self.env.action_space

    @property
    def episode_length_buf(self) -> torch.Tensor:
        return self.unwrapped.episode_length_buf

    @episode_length_buf.setter
    def episode_length_buf(self, lengths: torch.Tensor) -> None:
        self.unwrapped.episode_length_buf = lengths

    def seed(self, seed: int = -1) -> int:
        return self.unwrapped.seed(seed)

    def get_observations(self) -> TensorDict:
        return self._latest

    def reset(self) -> tuple[TensorDict, dict[str, Any]]:
        observations, extras = self.env.reset()
        return self._keep(observations), extras

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, Any, Any, dict[str, Any]]:
        observations, reward, terminated, truncated, extras = self.env.step(self.clip(actions))
        if bootstraps_time_outs(self.env):
            extras = extras | {"time_outs": truncated}
        return self._keep(observations), reward, (terminated | truncated).long(), extras

    def clip(self, actions: torch.Tensor) -> torch.Tensor:
        limit = self.clip_actions
        return actions if limit is None else actions.clamp(-limit, limit)

    def close(self) -> None:
        self.env.close()

    def _keep(self, observations: Observations) -> TensorDict:
        self._latest = TensorDict(observations, batch_size=[self.num_envs])
        return self._latest


def mirror(
    env: RslRlVecEnvWrapper, obs: TensorDict | None, actions: torch.Tensor | None
) -> tuple[TensorDict | None, torch.Tensor | None]:
    """A `data_augmentation_func` for an env that has `mirror`: the batch, then its mirror image."""
    inner: Any = env.unwrapped
    other_obs, other_actions = inner.mirror(None if obs is None else obs.to_dict(), actions)
    if obs is not None:
        obs = torch.cat([obs, TensorDict(other_obs, obs.batch_size, obs.device)])
    return obs, None if actions is None else torch.cat([actions, other_actions])
