"""Agent configs as users bring them: as files, as Isaac Lab's classes, and from old versions."""

import dataclasses
import re
import sys
from types import SimpleNamespace
from typing import get_args

import pytest
import yaml

from rpent.errors import BadInput
from rpent.rl.task import RlTask
from rpent.rl.tasks import find_task
from rpent_apps.training import Library
from rpent_apps.training.configs import default_config, read_config
from rpent_apps.training.configs.rsl_rl import RunnerCfg
from rpent_apps.training.configs.rsl_rl_models import GaussianCfg, MlpModelCfg, RnnModelCfg

VERSION_2 = """
max_iterations: 5
empirical_normalization: true
policy:
  class_name: ActorCriticRecurrent
  init_noise_std: 0.8
  actor_hidden_dims: [32]
  critic_hidden_dims: [16]
  critic_obs_normalization: false
  activation: tanh
  rnn_type: gru
  rnn_hidden_size: 8
obs_groups: {policy: [policy], critic: [policy, critic]}
"""
VERSION_4 = """
max_iterations: 5
policy: {}
actor: {stochastic: true, init_noise_std: 3e-1, noise_std_type: log, state_dependent_std: true}
critic: {stochastic: false, init_noise_std: {}, noise_std_type: scalar}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, library="rsl_rl"):
        (tmp_path / "agent.yaml").write_text(text)
        return read_config(library, tmp_path / "agent.yaml")

    return read


@pytest.mark.parametrize("library", get_args(Library))
def test_a_saved_config_reads_back_the_same(library, read, caplog):
    config = default_config(library, find_task("reach"))
    assert read(yaml.safe_dump(config.model_dump(by_alias=True)), library) == config
    assert config.plan(256).iterations == 60 and not caplog.records


@pytest.mark.parametrize("library", ["rl_games", "skrl", "sb3"])
def test_quoted_numbers_and_booleans_reach_the_library_as_such(library, read):
    config = default_config(library, find_task("reach"))
    plain = yaml.safe_dump(config.model_dump(by_alias=True))
    quoted = re.sub(r"(?m)(?<=[:-] )(-?\d[\d.]*|true|false)$", r'"\1"', plain)
    assert '"64"' in quoted and '"0.95"' in quoted and '"true"' in quoted
    assert read(quoted, library) == config


def test_a_task_changes_only_what_it_names():
    task = RlTask("own", print, agents={"rsl_rl": {"algorithm": {"gamma": 0.5}}})
    algorithm = default_config("rsl_rl", task).algorithm
    assert (algorithm.gamma, algorithm.lam) == (0.5, 0.9)


def test_a_config_from_before_version_4_is_migrated(read, caplog):
    config = read(VERSION_2)
    both = {"activation": "tanh", "rnn_type": "gru", "rnn_hidden_dim": 8}
    noise = GaussianCfg(init_std=0.8)
    assert config.actor == RnnModelCfg(
        hidden_dims=[32], obs_normalization=True, distribution_cfg=noise, **both
    )
    assert config.critic == RnnModelCfg(hidden_dims=[16], obs_normalization=False, **both)
    assert config.obs_groups == {"actor": ["policy"], "critic": ["policy", "critic"]}
    warned = [message.split("`")[1] for message in caplog.messages]
    assert warned == ["policy", "obs_groups.policy", "empirical_normalization"]


def test_a_config_from_before_version_5_is_migrated(read, caplog):
    config = read(VERSION_4)
    assert config.actor.distribution_cfg == GaussianCfg(
        class_name="HeteroscedasticGaussianDistribution", init_std=0.3, std_type="log"
    )
    assert config.critic == MlpModelCfg()
    assert caplog.messages == [
        "`actor.stochastic` is from before RSL-RL 5. It was read as `actor.distribution_cfg`."
    ]


def test_new_settings_win_over_old(read):
    config = read(VERSION_2 + "actor: {stochastic: true, distribution_cfg: {init_std: 2}}")
    assert config.actor == MlpModelCfg(
        obs_normalization=True, distribution_cfg=GaussianCfg(init_std=2)
    )
    assert config.critic.class_name == "RNNModel"


def test_a_config_may_be_a_python_object(monkeypatch):
    @dataclasses.dataclass
    class Unset:
        max_iterations: int = 7
        policy: object = dataclasses.field(default_factory=lambda: dataclasses.MISSING)

    own = SimpleNamespace(Unset=Unset, typed=RunnerCfg(max_iterations=7), number=7)
    monkeypatch.setitem(sys.modules, "own", own)
    assert read_config("rsl_rl", "own:Unset") == read_config("rsl_rl", "own:typed") == own.typed
    for name, said in [("own:number", "not a dict or a config"), ("own:absent", "absent")]:
        with pytest.raises(BadInput, match=said):
            read_config("rsl_rl", name)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("algorithm: {gama: 0.9}", "algorithm.gama: is not a known key"),
        ("algorithm: {gamma: 9}", "less than or equal to 1, not 9"),
        ("actor: {class_name: Transformer}", "'MLPModel', 'RNNModel', 'CNNModel'"),
        ("actor: {class_name: CNNModel}", "cnn_cfg: is missing"),
        ("policy: {actor_hiden_dims: [8]}", "hiden_dims: is not a known key"),
        ("critic: {distribution_cfg: {init_std: 1}}", "a critic gives one value"),
        ("algorithm: {share_cnn_encoders: true}", "needs a CNNModel"),
        ("algorithm: {rnd_cfg: {weight_schedule: {mode: step}}}", "final_step: is missing"),
        (
            "actor: {class_name: RNNModel}\nalgorithm: {symmetry_cfg: {use_mirror_loss: true}}",
            "symmetry_cfg with an RNNModel",
        ),
    ],
)
def test_a_mistake_is_named(read, text, said):
    with pytest.raises(BadInput, match=said):
        read(f"max_iterations: 5\n{text}")


def test_another_librarys_config_is_refused(read):
    with pytest.raises(BadInput, match=r"as a config for sb3: .*n_timesteps: is missing"):
        read(VERSION_4, "sb3")
