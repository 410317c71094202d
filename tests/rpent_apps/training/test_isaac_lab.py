"""Our adapters beside Isaac Lab's own, on the toy env as one of Isaac Lab's `DirectRLEnv`s.

No simulator is needed: the `isaaclab` wheel unpacked on PYTHONPATH will do, with what it imports.
"""

import copy
import sys
from collections.abc import Mapping
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("isaaclab_rl", reason="Isaac Lab is not installed")

import torch
from gymnasium import spaces
from isaaclab.envs import DirectRLEnv
from isaaclab.utils import configclass
from isaaclab_rl import rsl_rl as their_rsl_rl
from isaaclab_rl import sb3 as their_sb3
from isaaclab_rl import skrl as their_skrl
from isaaclab_rl.rsl_rl.utils import handle_deprecated_rsl_rl_cfg
from tensordict import TensorDict

from bridges.rl.adapters import rsl_rl, sb3, skrl
from rpent_apps.training.configs import read_config
from tests.support.toy_env import Toy, box

ACTIONS = torch.linspace(-2, 2, 7 * 4 * 2).reshape(7, 4, 2)


class IsaacToy(Toy, DirectRLEnv):
    pass


def plain(value):
    if isinstance(value, Mapping | TensorDict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if isinstance(value, torch.Tensor | np.ndarray):
        return str(value.dtype), value.tolist()
    return value


def trace(adapter, *looks):
    """Everything that it gives a library over two episodes, and what it gives the env."""
    seen = [adapter.observation_space, adapter.action_space, plain(adapter.reset())]
    for action in ACTIONS:
        seen.append(plain([adapter.step(action), *(getattr(adapter, look)() for look in looks)]))
    return seen, plain(adapter.env.actions if hasattr(adapter, "env") else adapter.actions)


@pytest.mark.parametrize("finite", [False, True])
@pytest.mark.parametrize("clip", [None, 0.5])
def test_rsl_rl(finite, clip):
    ours, theirs = (
        trace(module.RslRlVecEnvWrapper(IsaacToy(finite=finite), clip), "get_observations")
        for module in (rsl_rl, their_rsl_rl)
    )
    assert ours == theirs


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("kind", ["flat", "no final_obs", "images"])
def test_sb3(fast, kind):
    images = spaces.Dict(a=box(8, 6, 3, low=0, high=255), b=box(8, 6, 3, low=-1, high=1))
    settings = {"flat": {}, "no final_obs": {"final": False}, "images": {"policy": images}}[kind]

    def traced(module):
        env = IsaacToy(**copy.deepcopy(settings))
        env.single_observation_space = copy.deepcopy(env.single_observation_space)
        return trace(module.Sb3VecEnvWrapper(env, fast), "get_episode_lengths")

    (ours, our_actions), (theirs, their_actions) = traced(sb3), traced(their_sb3)
    for step in theirs[3:]:
        for info in step[0][3]:
            # Theirs also puts an empty `log` into each info.
            info.pop("log", None)
    assert ours == theirs and our_actions == their_actions


def test_skrl():
    ours, theirs = (trace(m.SkrlVecEnvWrapper(IsaacToy()), "state") for m in (skrl, their_skrl))
    assert ours == theirs


def test_an_old_config_class_migrates_as_in_isaac_lab(monkeypatch):
    @configclass
    class Old(their_rsl_rl.RslRlOnPolicyRunnerCfg):
        max_iterations = 5
        empirical_normalization = True
        policy = their_rsl_rl.RslRlPpoActorCriticCfg(
            init_noise_std=0.7, actor_hidden_dims=[8], critic_hidden_dims=[4], activation="relu"
        )
        algorithm = their_rsl_rl.RslRlPpoAlgorithmCfg(gamma=0.9)

    theirs = handle_deprecated_rsl_rl_cfg(Old(), "5.5.1")
    monkeypatch.setitem(sys.modules, "own", SimpleNamespace(Old=Old))
    ours = read_config("rsl_rl", "own:Old")
    for role in ("actor", "critic"):
        model = getattr(theirs, role)
        given = vars(model) | {
            "distribution_cfg": model.distribution_cfg and vars(model.distribution_cfg)
        }
        assert getattr(ours, role).model_dump() == given
