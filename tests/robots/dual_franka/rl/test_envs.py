"""The batched tasks: Isaac Lab's contract, and physics that agree with the twin."""

import contextlib

import numpy as np
import pytest
import torch

from robots._shared.cell.robot_file import RobotFile
from rpent.errors import BadInput
from rpent.rl.tasks import find_task
from rpent.robot import Setpoint
from rpent.rpc.remote_robot import RemoteRobot

N = 16


@pytest.fixture(scope="module")
def envs():
    with contextlib.ExitStack() as stack:
        yield {
            name: stack.enter_context(find_task(name).make(num_envs=N, render_mode="rgb_array"))
            for name in ("reach", "push")
        }


@pytest.fixture(params=["reach", "push"])
def env(envs, request):
    envs[request.param].reset(seed=1)
    return envs[request.param]


def still(env):
    return torch.zeros(env.action_space.shape)


def go_round_and_push(seen):
    hand, touch = seen[:, :2] / 15, seen[:, 5:] / 10 + 0.012
    distance, side = hand.norm(dim=1, keepdim=True), torch.atan2(hand[:, 1:], -hand[:, :1])
    out = hand / distance
    around = torch.cat([-out[:, 1:], out[:, :1]], 1) * side.sign()
    push = torch.cat([torch.full_like(touch, 0.8), -90 * hand[:, 1:]], 1)
    return torch.where(side.abs() < 0.5, push, around + 50 * out * (touch + 0.02 - distance))


def test_a_step_gives_what_the_spaces_and_the_description_say(env):
    before = env.obs_buf["policy"]
    kept = before.clone()
    seen, reward, terminated, truncated, extras = env.step(still(env) + 5)

    assert env.observation_space.contains({group: rows.numpy() for group, rows in seen.items()})
    assert seen["policy"].shape == (N, env.describe().size("policy")) and seen is env.obs_buf
    assert reward.shape == terminated.shape == truncated.shape == (N,)
    assert (reward.dtype, terminated.dtype, truncated.dtype) == (torch.float32, *[torch.bool] * 2)
    assert set(extras) == {"error", "success"} and env.episode_length_buf.tolist() == [1] * N
    assert torch.equal(before, kept)


def test_an_env_that_times_out_is_reset_inside_the_step(env):
    late = torch.arange(N) == 3
    env.episode_length_buf = late * (env.max_episode_length - 1)
    targets = env.targets.copy()
    seen, _, terminated, truncated, extras = env.step(still(env) + 0.5)

    assert torch.equal(truncated, late) and not terminated.any()
    assert torch.equal(env.episode_length_buf, (~late).long())
    assert ((env.targets != targets).any(axis=1) == late.numpy()).all()
    final = extras["final_obs"]["critic"]
    assert torch.equal(final[~late], seen["critic"][~late])
    assert final[3, -7:].abs().max() > 0.01 and not seen["critic"][3, -7:].any()
    assert extras["log"]["Metrics/error_m"] == pytest.approx(extras["error"][3])


def test_a_seed_gives_the_same_episodes_on_any_number_of_threads():
    def play(seed, threads):
        with find_task("push").make(num_envs=3, seed=seed, threads=threads) as env:
            for _ in range(30):
                env.step(go_round_and_push(env.obs_buf["policy"]))
            return env.obs_buf["critic"]

    assert torch.equal(play(4, threads=1), play(4, threads=2))
    assert not torch.equal(play(4, threads=1), play(5, threads=1))


def test_the_hand_moves_as_on_the_twin(envs, twin_env, monkeypatch):
    env, at_rest = envs["reach"], [0, 0, 0, *RobotFile.read(None).rest()["right"]]
    monkeypatch.setattr(env, "_draw", lambda which: np.tile(at_rest, (len(which), 1)))
    env.reset(seed=1)
    twin_env.call("test.begin", 1, 0, True)
    twin = RemoteRobot(twin_env)
    start = pose = twin.state().arms["right"].pose
    for action in [[0.6, 0.0, -0.8]] * 8 + [[0.0, -1.0, 0.0]] * 8:
        hands = env.step(torch.tensor([action] * N))[0]["critic"][:, 6:9]
        wanted = Setpoint(start.at(pose.position + 0.02 * np.array(action)))
        pose = twin.tick({"right": wanted}).arms["right"].pose
    twin.halt()

    travel, miss = (np.linalg.norm(pose.position - at) for at in (start.position, hands[0].numpy()))
    assert travel > 0.12 and miss < 0.1 * travel


def test_reach_is_solved_by_heading_for_the_target(envs):
    env = envs["reach"]
    first = env.reset(seed=2)[0]["policy"][:, :3].norm(dim=1) / 10
    for _ in range(env.max_episode_length):
        *_, truncated, extras = env.step(4 * env.obs_buf["policy"][:, :3])

    assert first.mean() > 0.2 and truncated.all() and extras["error"].max() < 0.002


def test_only_contact_moves_the_object_and_arriving_ends_the_episode(envs):
    env = envs["push"]
    env.reset(seed=2)
    start = env.physics.qpos[:, 7:9].copy()
    for _ in range(5):
        env.step(still(env))
    assert np.allclose(env.physics.qpos[:, 7:9], start, atol=1e-4)

    arrived = torch.zeros(N, dtype=torch.bool)
    for _ in range(60):
        _, reward, terminated, _, extras = env.step(go_round_and_push(env.obs_buf["policy"]))
        assert torch.equal(terminated, extras["error"] < 0.02) and (reward[terminated] > 1).all()
        arrived |= terminated
    assert arrived.sum() >= N - 1


def test_the_push_policy_sees_the_object_with_noise_and_the_critic_exactly(envs):
    env = envs["push"]
    seen = env.reset(seed=3)[0]
    distance = np.linalg.norm(env.targets[:, :2] - env.physics.qpos[:, 7:9], axis=1)

    assert np.allclose(seen["critic"][:, 4] / 8, distance, atol=1e-6)
    assert 0.0005 < np.abs(seen["policy"][:, 4].numpy() / 8 - distance).mean() < 0.004


def test_a_mirrored_world_gives_the_mirrored_observations(env, monkeypatch):
    def mirrored_starts(which):
        starts = drawn(which)
        starts[:, [1, 3, 5, 7]] *= -1
        starts[:, 9] = np.pi / 2 - starts[:, 9]
        starts[:, 11:12] *= -1
        return starts

    def play(action):
        env.reset(seed=6)
        return [env.step(action) for _ in range(2)][-1]

    action, drawn = still(env) + torch.tensor([-0.3, 0.5, 0.4])[: still(env).shape[1]], env._draw
    monkeypatch.setattr(env, "_sensed", lambda truth: truth)
    seen, reward, *_ = play(action)
    monkeypatch.setattr(env, "_draw", mirrored_starts)
    other, other_reward, *_ = play(env.mirror(None, action)[1])

    for group, rows in env.mirror(seen, None)[0].items():
        assert (rows - other[group]).abs().max() < 0.1 < (seen[group] - other[group]).abs().max()
    assert torch.allclose(reward, other_reward, atol=0.01)


def test_a_frame_shows_the_target(env):
    red, green, _ = env.render().astype(int).transpose(2, 0, 1)

    assert red.shape == (360, 480) and 5 < (red - green > 50).sum() < 2000


def test_bad_actions_and_settings_are_refused(env):
    with pytest.raises(BadInput, match=r"must be \(16, \d\), not \(16, 9\)"):
        env.step(torch.zeros(N, 9))
    with pytest.raises(BadInput, match="NaN"):
        env.step(still(env) * np.nan)
    with pytest.raises(BadInput, match="num_envs must be 1 or more, not 0"):
        type(env)(num_envs=0)
    assert not env.episode_length_buf.any()


def test_a_target_at_full_stretch_does_not_fling_the_arm(envs):
    env = envs["reach"]
    env.reset(seed=1)
    env.targets[:] = env.describe().goal.high
    for _ in range(env.max_episode_length):
        *_, extras = env.step(2.5 * env.obs_buf["policy"][:, :3].clamp(-0.4, 0.4))
    assert extras["error"].max() < 0.1
