"""A batched env as RL-Games' `IVecEnv`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from gymnasium import spaces
from rl_games.common import env_configurations, vecenv
from rl_games.common.ivecenv import IVecEnv

from bridges.rl.adapters.contract import bootstraps_time_outs, check_env, group_spaces, map_leaves
from rpent.errors import BadInput, unknown
from rpent.rl.env import BatchedEnv, Observations

ENV_NAME = "rlgpu"
"""The `env_name` of Isaac Lab's configs."""

Shape = tuple[int, ...]


class RlGamesVecEnvWrapper(IVecEnv):  # type: ignore[misc]
    """Wraps a `BatchedEnv` for RL-Games, with the arguments of Isaac Lab's wrapper."""

    def __init__(
        self,
        env: BatchedEnv,
        rl_device: str = "cpu",
        clip_obs: float = math.inf,
        clip_actions: float = math.inf,
        obs_groups: Mapping[str, Sequence[str]] | None = None,
        concate_obs_group: bool = True,
    ) -> None:
        """`obs_groups` lists the groups of the actor's `obs` and of an asymmetric critic's
        `states`: by default `policy`, and `critic` if there is one. Each set is concatenated, or
        without `concate_obs_group` is a dict."""
        check_env(env)
        self.env, self.unwrapped = env, env.unwrapped
        self.num_envs, self.device = self.unwrapped.num_envs, self.unwrapped.device
        self._rl_device, self._concatenates = rl_device, concate_obs_group
        self._clip_obs, self._clip_actions = clip_obs, clip_actions
        self.obs_groups = _resolve(obs_groups, self.unwrapped.single_observation_space)
        self._shapes = {name: _shapes(env, groups) for name, groups in self.obs_groups.items()}
        self.observation_space, self.state_space = self._space("obs"), self._space("states")
        actions = self.unwrapped.single_action_space
        if not isinstance(actions, spaces.Box):
            raise BadInput(f"The RL-Games adapter needs a Box of actions, not {actions}.")
        self.action_space = spaces.Box(-clip_actions, clip_actions, actions.shape)

    def get_env_info(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "state_space": self.state_space if self.obs_groups["states"] else None,
        }

    def seed(self, seed: int = -1) -> int:
        return self.unwrapped.seed(seed)

    def reset(self) -> dict[str, Any]:
        return self._sets(self.env.reset()[0])

    def step(self, actions: torch.Tensor) -> tuple[dict[str, Any], Any, Any, dict[str, Any]]:
        actions = self.clip(actions.detach().to(self.device))
        observations, reward, terminated, truncated, extras = self.env.step(actions)
        infos = {"episode" if key == "log" else key: value for key, value in extras.items()}
        if bootstraps_time_outs(self.env):
            infos["time_outs"] = truncated
        reward, done = self._move(reward), self._move(terminated | truncated)
        return self._sets(observations), reward, done, map_leaves(self._move, infos)

    def close(self) -> None:
        self.env.close()

    def clip(self, actions: torch.Tensor) -> torch.Tensor:
        return _clamp(actions, self._clip_actions)

    def gather(self, observations: Observations, name: str) -> Any:
        """The set `obs` or `states`, clipped."""
        shapes = self._shapes[name]
        groups = {group: _clamp(observations[group], self._clip_obs) for group in shapes}
        if not self._concatenates:
            return groups
        return torch.cat(list(groups.values()), dim=1 + _join_axis(shapes))

    def _sets(self, observations: Observations) -> dict[str, Any]:
        names = [name for name, groups in self.obs_groups.items() if groups]
        return {name: map_leaves(self._move, self.gather(observations, name)) for name in names}

    def _move(self, value: Any) -> Any:
        return value.to(self._rl_device) if isinstance(value, torch.Tensor) else value

    def _space(self, name: str) -> spaces.Space:
        shapes, limit = self._shapes[name], self._clip_obs
        if not self._concatenates:
            return spaces.Dict([(g, spaces.Box(-limit, limit, s)) for g, s in shapes.items()])
        axis, joined = _join_axis(shapes), list(next(iter(shapes.values()), [0]))
        joined[axis] = sum(shape[axis] for shape in shapes.values())
        return spaces.Box(-limit, limit, tuple(joined))


def register_rl_games_env(env: RlGamesVecEnvWrapper, name: str = ENV_NAME) -> None:
    """Register the env under `name`, so that a config with that `env_name` uses it."""
    vecenv.register(name, lambda *_, **__: env)
    env_configurations.register(name, {"vecenv_type": name, "env_creator": lambda **_: env})


def _resolve(given: Mapping[str, Sequence[str]] | None, space: spaces.Dict) -> dict[str, list[str]]:
    if given is None:
        return {"obs": ["policy"], "states": ["critic"] if "critic" in space.spaces else []}
    if others := set(given) - {"obs", "states"}:
        raise unknown("set in obs_groups", min(others), ["obs", "states"])
    if not given.get("obs"):
        raise BadInput("obs_groups needs a group under obs, like obs: [policy].")
    return {name: list(given.get(name, ())) for name in ("obs", "states")}


def _shapes(env: BatchedEnv, groups: Sequence[str]) -> dict[str, Shape]:
    shapes = {group: space.shape for group, space in group_spaces(env, groups).items()}
    for group, shape in shapes.items():
        if shape is None:
            raise BadInput(f"RL-Games needs the group {group!r} as one tensor. Concatenate it.")
    return shapes


def _join_axis(shapes: Mapping[str, Shape]) -> int:
    """The axis to concatenate on: the last if the others agree (channels last), else the first."""
    rank = max(map(len, shapes.values()), default=1)
    for axis in (rank - 1, 0):
        if len({(len(s), s[:axis], s[axis + 1 :]) for s in shapes.values()}) <= 1:
            return axis
    raise BadInput(
        f"Groups of the shapes {dict(shapes)} cannot be concatenated. "
        "Set concate_obs_groups to false, and use a network that takes a dict."
    )


def _clamp(values: torch.Tensor, limit: float) -> torch.Tensor:
    """Clamp to ±`limit`. Bytes are left alone, as RL-Games divides only uint8 images by 255."""
    if math.isinf(limit) or values.dtype == torch.uint8:
        return values
    return values.clamp(-float(limit), float(limit))
