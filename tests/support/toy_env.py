"""A batched env whose every value can be worked out by hand, and tasks made of it.

Its episodes time out at step 3. Of each four envs, the first terminates at step 2 and the third at
step 3. As Isaac Lab's do, it changes its extras and its reward in place.
"""

from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from rpent.rl.tasks import register_task


def box(*shape, low=-np.inf, high=np.inf):
    return spaces.Box(low, high, shape, np.float32)


class Toy:
    """`policy` is a point that the actions move, and the episode's step. `critic` is twice that,
    and a one. The reward is the step less the first action."""

    device, step_dt, max_episode_length, num_envs, render_mode = "cpu", 0.1, 3, 4, None

    def __init__(self, num_envs=4, seed=0, render_mode=None, finite=False, final=True, **groups):
        """`groups` are more spaces, or a new one for `policy`, filled with waves."""
        self.num_envs, self.render_mode = num_envs, render_mode
        self.cfg = SimpleNamespace(is_finite_horizon=finite, compute_final_obs=final)
        self._waves = groups
        self.single_observation_space = spaces.Dict({"policy": box(3), "critic": box(4)} | groups)
        self.single_action_space = box(2)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.episode_length_buf = torch.zeros(num_envs, dtype=torch.long)
        self.point = torch.zeros(num_envs, 2)
        self.extras, self.reward = {}, torch.zeros(num_envs)
        self.resets, self.actions = 0, []

    @property
    def unwrapped(self):
        return self

    def seed(self, seed=-1):
        return seed

    def reset(self, seed=None, options=None):
        self.resets += 1
        self.point, self.episode_length_buf = self.point * 0, self.episode_length_buf * 0
        return self._observe(), self.extras

    def step(self, action):
        self.actions.append(action.clone())
        self.point, age = self.point + action, self.episode_length_buf + 1
        self.episode_length_buf, kind = age, torch.arange(self.num_envs) % 4
        terminated = (kind == 0) & (age >= 2) | (kind == 2) & (age >= 3)
        truncated = age >= self.max_episode_length
        self.reward[:] = age - action[:, 0]
        self.extras |= {"log": {"Metrics/age": age.float().mean()}, "age": age}
        if self.cfg.compute_final_obs:
            self.extras["final_obs"] = self._observe()
        alive = ~(terminated | truncated)
        self.point, self.episode_length_buf = self.point * alive[:, None], age * alive
        return self._observe(), self.reward, terminated, truncated, self.extras

    def render(self):
        return np.full((32, 48, 3), 20 * len(self.actions) % 256, np.uint8)

    def close(self):
        pass

    def _observe(self):
        own = torch.cat([self.point, self.episode_length_buf[:, None]], dim=1)
        critic = torch.cat([2 * own, torch.ones(self.num_envs, 1)], dim=1)
        waves = {name: _waves(space, own.sum(dim=1)) for name, space in self._waves.items()}
        self.obs_buf = {"policy": own, "critic": critic} | waves
        return self.obs_buf


def _waves(space, phase):
    if isinstance(space, spaces.Dict):
        return {key: _waves(part, phase) for key, part in space.items()}
    wave = (phase[:, None] + torch.arange(spaces.flatdim(space))).sin().reshape(-1, *space.shape)
    wave = ((wave + 1) * 127).round() if space.high.max() == 255 else wave
    return wave.to(torch.uint8) if space.dtype == np.uint8 else wave


def register():
    """For --external_callback."""
    camera = spaces.Dict(arm=box(3), camera=spaces.Box(0, 255, (36, 40, 3), np.uint8))
    register_task("toy", Toy)
    register_task("toy_image", partial(Toy, image=box(3, 8, 8, low=-1, high=1)))
    register_task("toy_dict", partial(Toy, policy=camera))
