"""A batched env as Stable-Baselines3's `VecEnv`, and the shorthands of its YAML configs."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from bridges.rl.adapters.contract import check_env, group_spaces, map_leaves
from rpent.errors import BadInput
from rpent.rl.env import BatchedEnv, Observations

_SCHEDULED = ("learning_rate", "clip_range", "clip_range_vf")


class Sb3VecEnvWrapper(VecEnv):  # type: ignore[misc]
    """Wraps a `BatchedEnv` for Stable-Baselines3, converting to and from numpy."""

    def __init__(
        self,
        env: BatchedEnv,
        fast_variant: bool = True,
        action_bounds: tuple[float, float] = (-1.0, 1.0),
    ) -> None:
        """SB3 sees the group `policy`. The `fast_variant` fills in only the infos of envs whose
        episode ended, and leaves out the env's extras. `action_bounds` are for an action space
        that has none."""
        check_env(env)
        low, high = action_bounds
        if not -math.inf < low < high < math.inf:
            raise BadInput(f"action_bounds must be finite, low before high, not {action_bounds}.")
        self.env, self.fast_variant = env, fast_variant
        inner = env.unwrapped
        space, self._convert = _for_sb3(group_spaces(env, ["policy"])["policy"])
        actions = inner.single_action_space
        if isinstance(actions, spaces.Box) and not actions.is_bounded():
            actions = spaces.Box(low, high, actions.shape, actions.dtype)
        self._returns, self._lengths = np.zeros(inner.num_envs), np.zeros(inner.num_envs, int)
        super().__init__(inner.num_envs, space, actions)

    @property
    def unwrapped(self) -> BatchedEnv:
        return self.env.unwrapped

    def seed(self, seed: int | None = None) -> list[int]:
        return [self.unwrapped.seed(-1 if seed is None else seed)] * len(self._returns)

    def reset(self) -> Any:
        self._returns[:] = self._lengths[:] = 0
        return self._arrays(self.env.reset()[0])

    def step_async(self, actions: Any) -> None:
        self._actions = torch.as_tensor(actions, dtype=torch.float32, device=self.unwrapped.device)

    def step_wait(self) -> tuple[Any, Any, Any, list[dict[str, Any]]]:
        """`terminal_observation` is the episode's true last one if the env gives `final_obs`."""
        observations, *outcome, extras = self.env.step(self._actions)
        rewards, terminated, truncated = map(_array, outcome)
        done, timed_out = terminated | truncated, truncated & ~terminated
        self._returns += rewards
        self._lengths += 1
        infos = self._infos(extras)
        log = {} if self.fast_variant else extras.get("log", {})
        last = self._arrays(extras.get("final_obs", observations)) if done.any() else None
        for index in np.flatnonzero(done):
            infos[index] |= {
                "episode": {"r": float(self._returns[index]), "l": int(self._lengths[index])} | log,
                "TimeLimit.truncated": bool(timed_out[index]),
                "terminal_observation": map_leaves(operator.itemgetter(index), last),
            }
        self._returns[done] = self._lengths[done] = 0
        return self._arrays(observations), rewards, done, infos

    def close(self) -> None:
        self.env.close()

    def convert(self, observations: Observations) -> Any:
        """Convert the group `policy` to the layout of `observation_space`, still as tensors."""
        return self._convert(observations["policy"])

    def get_episode_rewards(self) -> list[float]:
        return list(map(float, self._returns))

    def get_episode_lengths(self) -> list[int]:
        return list(map(int, self._lengths))

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """A tensor is taken to have a row for each env."""
        value, indices = getattr(self.unwrapped, attr_name), self._get_indices(indices)
        if isinstance(value, torch.Tensor):
            return list(_array(value)[list(indices)])
        return [value for _ in indices]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._need_all(indices)
        setattr(self.unwrapped, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        self._need_all(indices)
        return [getattr(self.unwrapped, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return [self.env.render()]

    def _need_all(self, indices: Any) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise BadInput(f"A batched env is changed as a whole. Leave out indices={indices}.")

    def _arrays(self, observations: Observations) -> Any:
        return map_leaves(_array, self.convert(observations))

    def _infos(self, extras: Mapping[str, Any]) -> list[dict[str, Any]]:
        if self.fast_variant:
            return [{} for _ in range(self.num_envs)]
        running = {"episode": None, "TimeLimit.truncated": False, "terminal_observation": None}
        own = {key: value for key, value in extras.items() if key not in ("log", "final_obs")}
        return [running | map_leaves(partial(_row, index), own) for index in range(self.num_envs)]


def process_sb3_cfg(cfg: Mapping[str, Any], num_envs: int) -> dict[str, Any]:
    """A copy in which `nn.ReLU` is the class, `linear_3e-4` is a schedule that falls to zero, and
    `n_minibatches` has become `batch_size`."""
    done: dict[str, Any] = map_leaves(_torch_class, cfg)
    done |= {key: _schedule(key, done[key]) for key in _SCHEDULED if key in done}
    if count := done.pop("n_minibatches", None):
        done["batch_size"] = done.get("n_steps", 2048) * num_envs // count
    return done


def _torch_class(value: Any) -> Any:
    if not (isinstance(value, str) and value.startswith("nn.")):
        return value
    if not hasattr(torch.nn, value.removeprefix("nn.")):
        raise BadInput(f"torch has no {value}. Name a class of torch.nn, like nn.ReLU or nn.ELU.")
    return getattr(torch.nn, value.removeprefix("nn."))


def _schedule(key: str, value: Any) -> Any:
    """As in SB3's zoo, a negative `clip_range_vf` turns that clipping off."""
    if not isinstance(value, str):
        off = key == "clip_range_vf" and isinstance(value, int | float) and value < 0
        return None if off else value
    kind, _, number = value.rpartition("_")
    try:
        start = float(number)
    except ValueError:
        start = math.nan
    if kind not in ("", "lin", "linear") or math.isnan(start):
        raise BadInput(f"{key} must be a number, or a schedule like linear_3e-4, not {value!r}.")
    return LinearSchedule(start, 0.0, 1.0) if kind else start


def _for_sb3(space: spaces.Space) -> tuple[spaces.Space, Callable[[Any], Any]]:
    """The space that SB3 gets, and a function that converts a batch to it.

    SB3 scales and transposes a uint8 image itself. It takes an already scaled image as it is, so
    that one needs its channels first.
    """
    if isinstance(space, spaces.Dict):
        parts = {key: _for_sb3(part) for key, part in space.items()}
        whole = spaces.Dict([(key, part) for key, (part, _) in parts.items()])
        return whole, lambda batch: {
            key: convert(batch[key]) for key, (_, convert) in parts.items()
        }
    if not is_image_space(space, check_channels=True, normalized_image=True):
        return space, lambda batch: batch
    low, high = space.low.min(), space.high.max()
    if (low, high) == (0, 255):
        return spaces.Box(0, 255, space.shape, np.uint8), lambda batch: batch.to(torch.uint8)
    if low < -1 or high > 1:
        raise BadInput(
            f"An image's space runs from {low:g} to {high:g}. "
            "SB3 needs it from 0 to 255, or scaled to within -1 and 1."
        )
    if is_image_space_channels_first(space):
        return space, lambda batch: batch
    height, width, channels = space.shape
    turned = spaces.Box(low, high, (channels, height, width), space.dtype)
    return turned, lambda batch: batch.permute(0, 3, 1, 2)


def _array(tensor: torch.Tensor) -> Any:
    """A numpy copy, since both SB3 and the env may keep and change the array."""
    return tensor.detach().cpu().numpy().copy()


def _row(index: int, value: Any) -> Any:
    return value[index] if np.ndim(value) else value
