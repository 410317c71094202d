"""Each library trains a little. Its own inference, from its own checkpoint, judges the export."""

import copy
import io
import json

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from rl_games.torch_runner import Runner as RlGamesRunner
from rsl_rl.runners import OnPolicyRunner
from skrl.utils.runner.torch import Runner as SkrlRunner
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bridges.rl.adapters.rl_games import RlGamesVecEnvWrapper, register_rl_games_env
from bridges.rl.adapters.rsl_rl import RslRlVecEnvWrapper
from bridges.rl.adapters.sb3 import Sb3VecEnvWrapper
from bridges.rl.adapters.skrl import SkrlVecEnvWrapper
from rpent.rl.description import METADATA_KEY, PolicyDescription
from rpent.rl.tasks import find_task
from rpent_apps.training.configs import read_config
from rpent_apps.training.export import flatten
from rpent_apps.training.play import Player
from rpent_apps.training.runs import TrainingRun
from tests.support.training import agent_file, train

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

ENVS, STEPS = 5, 7
LSTM = {"class_name": "RNNModel", "rnn_hidden_dim": 8, "rnn_num_layers": 2}
GRU = {"class_name": "RNNModel", "rnn_hidden_dim": 8, "rnn_type": "gru"}
CNN = {"class_name": "CNNModel", "cnn_cfg": {"output_channels": [4], "kernel_size": 3}}
VARYING = {"distribution_cfg": {"class_name": "HeteroscedasticGaussianDistribution"}}
BETA = {"distribution_cfg": {"class_name": "BetaDistribution"}}
RAMP = {"mode": "linear", "initial_step": 0, "final_step": 64, "final_value": 2.1}
EXTRAS = {
    "rnd_cfg": {"weight": 1.0, "weight_schedule": RAMP, "state_normalization": True},
    "symmetry_cfg": {"use_data_augmentation": True, "use_mirror_loss": True},
}
ARM = {"network": [{"name": "net", "input": 'OBSERVATIONS["arm"]', "layers": [8]}]}
CENTRAL = {
    "minibatch_size": 32,
    "mini_epochs": 1,
    "learning_rate": 1e-3,
    "clip_value": True,
    "normalize_input": True,
    "network": {
        "name": "actor_critic",
        "central_value": True,
        "mlp": {"units": [8], "activation": "elu", "initializer": {"name": "default"}},
    },
}


def games_rnn(name, separate):
    rnn = {"name": name, "units": 8, "layers": 1}
    return {"params": {"network": {"rnn": rnn, "separate": separate}}}


CASES = {
    "rsl_rl": ("reach", {}),
    "rsl_rl-rnd-symmetry": ("reach", {"algorithm": EXTRAS, "actor": VARYING}),
    "rsl_rl-lstm": ("toy", {"actor": LSTM, "critic": LSTM, "clip_actions": 0.05}),
    "rsl_rl-gru": ("toy", {"actor": GRU | BETA, "obs_groups": {"actor": ["policy", "critic"]}}),
    "rsl_rl-cnn": ("toy_image", {"actor": CNN, "obs_groups": {"actor": ["image", "policy"]}}),
    "rl_games": ("reach", {}),
    "rl_games-lstm": ("toy", games_rnn("lstm", separate=True)),
    "rl_games-gru": ("toy", games_rnn("gru", separate=False)),
    "rl_games-asymmetric": (
        "toy",
        {
            "params": {
                "env": {"clip_observations": 1.5, "clip_actions": 2.0},
                "config": {"central_value_config": CENTRAL},
            }
        },
    ),
    "skrl": ("reach", {}),
    "skrl-shared-dict": ("toy_dict", {"models": {"separate": False, "policy": ARM, "value": ARM}}),
    "sb3": ("reach", {}),
    "sb3-camera": ("toy_dict", {"policy": "MultiInputPolicy", "normalize_value": True}),
}


def rsl_rl(env, config, checkpoint):
    adapter = RslRlVecEnvWrapper(env, config["clip_actions"])
    usual = {"actor": ["policy"], "critic": ["critic"], "rnd_state": ["policy"]}
    config["obs_groups"] = usual | config["obs_groups"]
    runner = OnPolicyRunner(adapter, config)
    runner.load(checkpoint)
    policy = runner.get_inference_policy()
    while True:
        policy.reset(adapter.step(policy(adapter.get_observations()))[2])
        yield


def rl_games(env, config, checkpoint):
    limits = config["params"]["env"]
    adapter = RlGamesVecEnvWrapper(env, "cpu", limits["clip_observations"], limits["clip_actions"])
    register_rl_games_env(adapter)
    config["params"]["config"] |= {"env_name": "rlgpu", "device_name": "cpu", "num_actors": ENVS}
    config["params"]["torch_threads"] = 0
    runner = RlGamesRunner()
    runner.load(config)
    player = runner.create_player()
    player.restore(checkpoint)
    seen = adapter.reset()["obs"]
    player.get_batch_size(seen, 1)
    player.init_rnn()
    while True:
        sets, _, done, _ = adapter.step(player.get_action(seen, is_deterministic=True))
        seen = sets["obs"]
        for state in player.states or ():
            state[:, done] = 0
        yield


def skrl(env, config, checkpoint):
    adapter = SkrlVecEnvWrapper(env)
    config["agent"]["experiment"] |= {"write_interval": 0, "checkpoint_interval": 0}
    config["trainer"]["close_environment_at_exit"] = False
    agent = SkrlRunner(adapter, config).agent
    agent.load(checkpoint)
    seen, _ = adapter.reset()
    while True:
        _, outputs = agent.act(seen, adapter.state(), timestep=0, timesteps=0)
        seen = adapter.step(outputs["mean_actions"])[0]
        yield


def sb3(env, config, checkpoint):
    model, adapter = PPO.load(checkpoint), Sb3VecEnvWrapper(env)
    keys = ["arm"] if isinstance(adapter.observation_space, spaces.Dict) else None
    adapter = VecNormalize(adapter, training=False, clip_obs=config["clip_obs"], norm_obs_keys=keys)
    adapter.obs_rms = model.normalization["obs_rms"]
    seen = adapter.reset()
    while True:
        seen = adapter.step(model.predict(seen, deterministic=True)[0])[0]
        yield


def played_by_the_library(library, run):
    """The env, and for each step what it showed, the action that it got, and who then ended."""
    env, played = find_task(run.record.task).make(num_envs=ENVS, seed=1, render_mode=None), []
    step = env.step

    def noting(action):
        shown = copy.deepcopy(env.obs_buf)
        result = step(action)
        played.append((shown, action.clone(), result[2] | result[3]))
        return result

    env.step = noting
    config = read_config(library, run.folder / "agent.yaml").model_dump(by_alias=True)
    playing = globals()[library](env, config, str(run.checkpoint()))
    with torch.no_grad():
        for _ in range(STEPS):
            next(playing)
    return env, played


@pytest.mark.parametrize("case", CASES)
def test_the_export_acts_as_the_trained_policy(case, tmp_path):
    library, (task, changes) = case.partition("-")[0], CASES[case]
    folder, agent = tmp_path / "run", agent_file(tmp_path, library, changes)
    assert train(library, "--agent", agent, "--output-dir", folder, task=task, iterations=3) == 0
    env, played = played_by_the_library(library, TrainingRun(folder))

    text = (folder / "policy.json").read_text()
    about, inside = PolicyDescription.model_validate_json(text), {"policy.json": ""}
    script = torch.jit.load(io.BytesIO((folder / "policy.pt").read_bytes()), _extra_files=inside)
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    metadata = session.get_modelmeta().custom_metadata_map[METADATA_KEY]
    assert json.loads(text) == json.loads(metadata) == json.loads(inside["policy.json"])
    assert (about.library, about.env.task, about.iterations) == (library, task, 3)
    assert "".join(about.state) == {"lstm": "hc", "gru": "h"}.get(case.partition("-")[2], "")

    player, worst = Player(folder / "policy.onnx", env), 0.0
    space = spaces.Dict(
        [(name, env.single_observation_space[name]) for name in about.inputs["obs"]]
    )
    state = [torch.zeros(layers, ENVS, width) for layers, width in about.state.values()]
    for shown, action, ended in played:
        outputs = script(flatten(shown, space), *state)
        scripted, *state = outputs if state else [outputs]
        state = [part * ~ended[:, None] for part in state]
        worst = max(
            worst, (player.act(shown) - action).abs().max(), (scripted - action).abs().max()
        )
        player.forget(ended)
    assert worst < 1e-5 and np.ptp([action.numpy() for _, action, _ in played]) > 1e-3

    (events,) = (folder / library).rglob("events.out.*")
    logged = EventAccumulator(str(events)).Reload()
    assert any("loss" in tag.lower() for tag in logged.Tags()["scalars"])
    if "rnd" in case:
        assert logged.Scalars("Rnd/weight")[-1].value == pytest.approx(0.1 + 2.0 * 48 / 64)
        assert logged.Scalars("Loss/symmetry")[-1].value > 0
