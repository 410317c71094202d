"""Each adapter on the toy env, whose episodes end in each way that they can."""

import math
import sys

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from rl_games.common import env_configurations, vecenv
from stable_baselines3.common.vec_env import VecMonitor

from bridges.rl.adapters.rl_games import RlGamesVecEnvWrapper, register_rl_games_env
from bridges.rl.adapters.rsl_rl import RslRlVecEnvWrapper
from bridges.rl.adapters.sb3 import Sb3VecEnvWrapper, process_sb3_cfg
from bridges.rl.adapters.skrl import SkrlVecEnvWrapper
from rpent.errors import BadInput
from tests.support.toy_env import Toy, box

ADAPTERS = [RlGamesVecEnvWrapper, RslRlVecEnvWrapper, Sb3VecEnvWrapper, SkrlVecEnvWrapper]
ONES = torch.ones(4, 2)


def steps(adapter, count, action=ONES):
    return [adapter.step(action) for _ in range(count)]


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_env_without_the_contract_is_refused(adapter):
    with pytest.raises(BadInput, match=r"PendulumEnv is not a batched env.*no num_envs, device"):
        adapter(gymnasium.make("Pendulum-v1"))
    with pytest.raises(BadInput, match=r"str is not a batched env.*no unwrapped"):
        adapter("reach")
    ungrouped = Toy()
    ungrouped.single_observation_space = box(3)
    with pytest.raises(BadInput, match="not a Dict of groups"):
        adapter(ungrouped)


@pytest.mark.parametrize("adapter", [RlGamesVecEnvWrapper, RslRlVecEnvWrapper])
def test_time_outs_are_flagged_unless_the_horizon_is_finite(adapter):
    _, second, third = steps(adapter(Toy()), 3)
    assert second[2].tolist() == [1, 0, 0, 0] and not second[3]["time_outs"].any()
    assert third[2].tolist() == third[3]["time_outs"].tolist() == [0, 1, 1, 1]
    *_, done, extras = steps(adapter(Toy(finite=True)), 3)[-1]
    assert done.any() and "time_outs" not in extras


def test_rsl_rl_resets_clips_and_sets_episode_lengths():
    env = Toy()
    adapter = RslRlVecEnvWrapper(env, clip_actions=0.5)
    assert env.resets == 1 and adapter.get_observations().batch_size == (4,)
    assert env.single_action_space == box(2, low=-0.5, high=0.5)
    assert adapter.action_space == box(4, 2, low=-0.5, high=0.5)
    adapter.episode_length_buf = torch.tensor([0, 2, 0, 0])
    observations, _, done, _ = adapter.step(3 * ONES)
    assert done.tolist() == [0, 1, 0, 0] and done.dtype == torch.long
    assert observations["policy"][0].tolist() == [0.5, 0.5, 1]
    assert adapter.get_observations() is observations


def test_rl_games_clips_and_gives_the_critic_its_states():
    env = Toy()
    adapter = RlGamesVecEnvWrapper(env, "cpu", clip_obs=3, clip_actions=2)
    assert adapter.get_env_info() == {
        "observation_space": box(3, low=-3, high=3),
        "state_space": box(4, low=-3, high=3),
        "action_space": box(2, low=-2, high=2),
    }
    seen, _, _, infos = adapter.step(5 * ONES)
    assert seen["obs"][0].tolist() == [2, 2, 1] and seen["states"][0].tolist() == [3, 3, 2, 1]
    assert infos["episode"] == {"Metrics/age": 1} and "log" not in infos
    assert env.obs_buf["critic"][0, 0] == 4 and "log" in env.extras


def test_rl_games_maps_groups_concatenated_or_as_a_dict():
    env = Toy(last=box(8, 8, 1), rgb=box(8, 8, 3), first=box(2, 8, 3))

    def seen(*groups, joined=True):
        adapter = RlGamesVecEnvWrapper(env, obs_groups={"obs": groups}, concate_obs_group=joined)
        assert list(adapter.reset()) == ["obs"] and adapter.get_env_info()["state_space"] is None
        return adapter.observation_space, adapter.reset()["obs"]

    for groups, shape in [
        ("critic policy", (7,)),
        ("last rgb", (8, 8, 4)),
        ("rgb first", (10, 8, 3)),
    ]:
        space, batch = seen(*groups.split())
        assert space.shape == batch.shape[1:] == shape
    assert seen("critic", "policy")[1][0].tolist() == [0, 0, 0, 1, 0, 0, 0]
    space, batch = seen("policy", "rgb", joined=False)
    assert space["rgb"].shape == batch["rgb"].shape[1:] and list(batch) == ["policy", "rgb"]
    with pytest.raises(BadInput, match="cannot be concatenated"):
        seen("policy", "rgb")
    with pytest.raises(BadInput, match="Did you mean 'policy'"):
        seen("polcy")


def test_rl_games_moves_everything_to_the_learners_device():
    """torch's meta device stands in for a GPU."""
    seen, reward, done, infos = RlGamesVecEnvWrapper(Toy(), "meta").step(ONES)
    moved = [*seen.values(), reward, done, infos["time_outs"], infos["final_obs"]["policy"]]
    assert {tensor.device.type for tensor in moved} == {"meta"}


def test_rl_games_finds_a_registered_env():
    adapter = RlGamesVecEnvWrapper(Toy())
    register_rl_games_env(adapter)
    assert vecenv.create_vec_env("rlgpu", 4) is adapter
    assert env_configurations.configurations["rlgpu"]["env_creator"]() is adapter


def test_skrl_keeps_terminations_and_time_outs_apart():
    adapter = SkrlVecEnvWrapper(Toy())
    adapter.reset()
    seen, _, terminated, truncated, _ = steps(adapter, 3)[-1]
    assert terminated.tolist() == [[0], [0], [1], [0]]
    assert truncated.tolist() == [[0], [1], [1], [1]]
    assert seen[0].tolist() == [1, 1, 1] and adapter.state()[0].tolist() == [2, 2, 2, 1]


def test_skrl_names_a_framework_that_is_unknown_or_missing(monkeypatch):
    with pytest.raises(BadInput, match="Valid: torch, jax, warp"):
        SkrlVecEnvWrapper(Toy(), "tensorflow")
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(BadInput, match=r"skrl\[jax\]"):
        SkrlVecEnvWrapper(Toy(), "jax")


@pytest.mark.parametrize("fast", [True, False])
def test_sb3_gets_the_true_last_observation_and_the_episodes_score(fast):
    adapter = Sb3VecEnvWrapper(Toy(), fast_variant=fast)
    adapter.reset()
    first, second, third, fourth = steps(adapter, 4, np.full((4, 2), 0.5))
    assert first[1].tolist() == [0.5] * 4, "the env has since changed its reward in place"
    seen, _, done, infos = third
    assert done.tolist() == [False, True, True, True] and seen[1].tolist() == [0, 0, 0]
    assert infos[1]["terminal_observation"].tolist() == [1.5, 1.5, 3]
    assert [info.get("TimeLimit.truncated", False) for info in infos] == [False, True, False, True]
    assert (infos[1]["episode"]["r"], infos[1]["episode"]["l"]) == (4.5, 3)
    for ended in (second[3][0], fourth[3][0]):
        assert (ended["episode"]["r"], ended["episode"]["l"]) == (2.0, 2)
        assert ended["terminal_observation"].tolist() == [1, 1, 2]
        assert ended["TimeLimit.truncated"] is False
    if fast:
        assert infos[0] == {}
    else:
        assert infos[0]["age"] == 1 and infos[0]["episode"] is None
        assert infos[1]["episode"]["Metrics/age"] == 2.5


def test_sb3_falls_back_on_the_next_observation():
    infos = steps(Sb3VecEnvWrapper(Toy(final=False)), 2)[-1][3]
    assert infos[0]["terminal_observation"].tolist() == [0, 0, 0]


def test_sb3_gets_images_as_it_wants_them():
    parts = {"bytes": box(8, 6, 3, low=0, high=255), "scaled": box(8, 6, 3, low=-1, high=1)}
    env = Toy(policy=spaces.Dict(parts))
    adapter = Sb3VecEnvWrapper(env)
    seen, _, _, infos = steps(adapter, 2)[-1]
    assert seen["bytes"].dtype == np.uint8 and seen["bytes"].shape == (4, 8, 6, 3)
    assert np.array_equal(seen["scaled"], env.obs_buf["policy"]["scaled"].permute(0, 3, 1, 2))
    assert infos[0]["terminal_observation"] in adapter.observation_space
    assert env.single_observation_space["policy"] == spaces.Dict(parts)
    with pytest.raises(BadInput, match="runs from 0 to 100"):
        Sb3VecEnvWrapper(Toy(policy=box(8, 6, 3, low=0, high=100)))


def test_sb3_bounds_only_an_unbounded_action_space():
    env = Toy()
    assert Sb3VecEnvWrapper(env, action_bounds=(-2, 3)).action_space == box(2, low=-2, high=3)
    env.single_action_space = box(2, low=0, high=9)
    assert Sb3VecEnvWrapper(env).action_space == env.single_action_space
    for bounds in [(1, -1), (0, math.inf)]:
        with pytest.raises(BadInput, match="action_bounds"):
            Sb3VecEnvWrapper(env, action_bounds=bounds)


def test_sb3s_own_wrappers_reach_the_env():
    env = Toy()
    wrapped = VecMonitor(Sb3VecEnvWrapper(env))
    wrapped.reset()
    assert steps(wrapped, 2)[-1][3][0]["episode"]["l"] == 2
    assert wrapped.get_attr("episode_length_buf", [0, 1]) == [0, 2]
    wrapped.set_attr("step_dt", 0.2)
    assert wrapped.get_attr("step_dt", 3) == [0.2] and wrapped.env_method("seed", 7) == [7] * 4
    with pytest.raises(BadInput, match="as a whole"):
        wrapped.set_attr("step_dt", 0.3, indices=[0])


def test_sb3s_yaml_shorthands():
    written = {"learning_rate": "linear_3e-4", "clip_range": "linear_0.2", "clip_range_vf": -1}
    written |= {"n_steps": 16, "n_minibatches": 4, "policy_kwargs": {"activation_fn": "nn.ReLU"}}
    read = process_sb3_cfg(written, num_envs=8)
    assert [read["learning_rate"](left) for left in (1, 0.5, 0)] == pytest.approx([3e-4, 15e-5, 0])
    assert read["clip_range"](0.5) == pytest.approx(0.1) and read["clip_range_vf"] is None
    assert read["batch_size"] == 32 and "n_minibatches" not in read
    assert read["policy_kwargs"]["activation_fn"] is torch.nn.ReLU
    assert written["policy_kwargs"]["activation_fn"] == "nn.ReLU"
    for bad, said in [
        ({"learning_rate": "cosine_1"}, "linear_3e-4"),
        ({"a": "nn.Relu"}, "nn.ReLU"),
    ]:
        with pytest.raises(BadInput, match=said):
            process_sb3_cfg(bad, 8)
