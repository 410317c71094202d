"""`rpent train` and `rpent play` as commands, on the toy env."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from typing import get_args

import imageio_ffmpeg
import onnx
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rpent.errors import BadInput
from rpent.rl.tasks import find_task
from rpent_apps.cli import main
from rpent_apps.training import Library
from rpent_apps.training.configs import default_config
from rpent_apps.training.libraries.base import Setting, make_learner
from rpent_apps.training.runs import TrainingRun, checkpoints, claimed
from tests.support.netns import isolated
from tests.support.processes import environment
from tests.support.toy_env import Toy
from tests.support.training import agent_file, play, train

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

HORIZON = 16


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def at_step(monkeypatch, number, happen):
    step = Toy.step

    def stepping(env, action):
        if len(env.actions) == number:
            happen()
        return step(env, action)

    monkeypatch.setattr(Toy, "step", stepping)


def saved(folder):
    return [path.stem for path in checkpoints(Path(folder))]


def weights(file):
    return [tensor.raw_data for tensor in onnx.load(file).graph.initializer]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("library", get_args(Library))
def test_ctrl_c_loses_nothing_and_the_run_goes_on(library, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        at_step(patch, HORIZON + 3, lambda: signal.raise_signal(signal.SIGINT))
        assert train(library, "--output-dir", "run", "--seed", 0, iterations=4) == 1
    said = capsys.readouterr()
    assert "Stopped after iteration 2" in said.err and "--resume" in said.err
    assert Path(said.out.strip()).samefile("run/policy.onnx") and saved("run") == ["model_2"]
    stopped = weights("run/policy.onnx")

    words = ["train", "--rl-library", library, "--task", "toy", "--output-dir", "run", "--resume"]
    assert main(words) == 0
    assert saved("run") == ["model_2", "model_4"] and weights("run/policy.onnx") != stopped
    record = TrainingRun(Path("run")).record
    assert (record.num_envs, record.seed, record.max_iterations) == (8, 0, 4)
    returns = EventAccumulator("run/scores").Reload().Scalars("Episode/return")
    assert sorted(point.step for point in returns) == [1, 2, 3, 4]

    assert play("run/policy.onnx", "--load_checkpoint", 2) == 0
    assert weights("run/exported/model_2/policy.onnx") == stopped, "a checkpoint holds it all"


def test_a_seed_repeats_a_run():
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        assert train("rsl_rl", "--output-dir", name, "--seed", seed, iterations=1) == 0
    assert weights("a/policy.onnx") == weights("b/policy.onnx") != weights("c/policy.onnx")


def test_runs_and_checkpoints_are_found_by_patterns(capsys):
    assert train("rsl_rl", "--output-dir", "logs/first", "--save_interval", 1, iterations=11) == 0
    assert train("rsl_rl", "--output-dir", "logs/second", iterations=1) == 0
    before = contents("logs")

    def resumed(*flags):
        capsys.readouterr()
        assert train("rsl_rl", *flags) == 0
        return TrainingRun(Path(capsys.readouterr().out.strip()).parent).record.resumed_from

    assert resumed("--resume") == "logs/second/checkpoints/model_1.pt"
    patterns = ["--load_run", "fi.*", "--load_checkpoint", "model_1"]
    assert resumed(*patterns) == "logs/first/checkpoints/model_1.pt"
    own = {"resume": True, "load_run": "sec", "load_checkpoint": "model_.*.pt"}
    assert "second" in resumed("--agent", agent_file(Path(), "rsl_rl", own))
    assert TrainingRun(Path("logs/first")).checkpoint(r"model_\d+").name == "model_11.pt"
    assert before.items() <= contents("logs").items()


def test_no_run_is_overwritten(capsys):
    assert train("rsl_rl", "--output-dir", "run", "--save_interval", 1) == 0
    before = contents("run")
    narrow = agent_file(Path(), "rsl_rl", {"actor": {"hidden_dims": [8]}})
    for flags, said in [
        ([], "already holds a run"),
        (["--resume"], "has had 2 iterations"),
        (["--load_checkpoint", "model_1"], "To branch off"),
        (["--load_checkpoint", "model_7"], "The latest: model_1.pt, model_2.pt"),
        (["--load_checkpoint", "*.pt"], "not a regular expression"),
        (["--load_run", "absent"], "Found no trained run of toy with rsl_rl named 'absent'"),
    ]:
        assert train("rsl_rl", "--output-dir", "run", *flags) == 2
        assert said in capsys.readouterr().err
    again = ["--output-dir", "run", "--resume"]
    assert train("sb3", *again) == 2 and "with rsl_rl, not sb3" in capsys.readouterr().err
    assert train("rsl_rl", *again, "--agent", narrow, iterations=3) == 2
    assert "does not load with this config" in capsys.readouterr().err
    assert all(path.read_bytes() == data for path, data in before.items() if path.suffix != ".log")
    assert train("rsl_rl", "--output-dir", ".") == 2 and "not empty" in capsys.readouterr().err


def test_a_folder_is_trained_in_by_one_at_a_time():
    assert train("rsl_rl", "--output-dir", "run", iterations=1) == 0
    folder, record = Path("run"), TrainingRun(Path("run")).record
    with claimed(folder, record, True), pytest.raises(BadInput, match="being trained now"):
        claimed(folder, record, True).__enter__()


def test_a_config_that_the_library_refuses_leaves_the_folder_free(capsys):
    wrong = agent_file(Path(), "sb3", {"learning_rat": 0.1})
    assert train("sb3", "--agent", wrong, "--output-dir", "run") == 2
    assert "learning_rat" in capsys.readouterr().err
    assert "Traceback" in Path("run/train.log").read_text()
    assert train("sb3", "--output-dir", "run", iterations=1) == 0


def test_a_crash_keeps_the_checkpoints_and_play_exports_one(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        at_step(patch, HORIZON + 3, lambda: 1 / 0)
        assert train("rsl_rl", "--save_interval", 1) == 3
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert play() == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["policy"].endswith("_toy_rsl_rl/exported/model_1/policy.onnx")
    assert (scores["episodes"], scores["steps"], scores["age"]) == (4, 2.75, 2.75)


def test_clips_and_descriptors(capsys):
    filming = ["--video", "--video_length", 5, "--video-interval", 14, "--export_io_descriptors"]
    assert train("rsl_rl", "--output-dir", "run", *filming) == 0
    for _ in range(2):
        assert play("--load_run", "run", "--video", "--video_length", 7) == 0
    clips = Path("run/videos").iterdir()
    frames = {clip.stem: imageio_ffmpeg.count_frames_and_secs(clip)[0] for clip in clips}
    assert frames == {"train_0": 5, "train_14": 5, "train_28": 4, "play_0": 7, "play_0_2": 7}
    described = yaml.safe_load(Path("run/io_descriptors.yaml").read_text())
    assert described["observations"]["critic"][0]["shape"] == [4]
    assert described["action"]["size"] == 2
    assert play("run", "--task", "toy_dict") == 2 and "3 inputs" in capsys.readouterr().err


def test_a_callback_in_the_working_folder_registers_a_task(capsys):
    Path("my_tasks.py").write_text(
        "from gymnasium.spaces import Discrete\n"
        "from rpent.rl.tasks import register_task\n"
        "from tests.support.toy_env import Toy\n"
        "def register():\n"
        "    register_task('mine', Toy, agents={'rsl_rl': {'max_iterations': 1}})\n"
        "    register_task('unbatched', lambda **_: object())\n"
        "    (choosing := Toy()).single_action_space = Discrete(2)\n"
        "    register_task('discrete', lambda **_: choosing)\n"
    )
    words = ["train", "--rl_library", "rsl_rl", "--external_callback"]
    assert main([*words, "my_tasks.register", "--task", "mine", "--output-dir", "run"]) == 0
    assert saved("run") == ["model_1"]
    for callback, task, said in [
        ("my_tasks.register", "unbatched", "not a batched env"),
        ("my_tasks.register", "discrete", "Only those of a Box"),
        ("my_tasks.register", "mien", "Did you mean 'mine'"),
        ("my_task.register", "mine", "No module named 'my_task'"),
    ]:
        assert main([*words, callback, "--task", task]) == 2 and said in capsys.readouterr().err


def test_skrl_values_the_last_observation_at_a_time_out(tmp_path):
    config = default_config("skrl", find_task("reach"))
    agent = (learner := make_learner("skrl", Toy(), config, Setting(tmp_path, 1))).agent
    agent.value.act = lambda inputs, role: (inputs["observations"][:, 2:], {})
    agent.update = lambda **_: None
    learner.learn()
    learner.close()
    reward, action = (
        agent.memory.get_tensor_by_name(name)[2, 1] for name in ("rewards", "actions")
    )
    assert torch.allclose(reward, 3 - action[0] + 0.95 * 3)


@pytest.mark.parametrize(
    ("library", "flags", "said"),
    [
        ("sb3", ["--distributed"], "has no distributed training"),
        ("skrl", ["--distributed"], "only across NVIDIA GPUs"),
        ("rl_games", ["--distributed"], "only across NVIDIA GPUs"),
        ("rsl_rl", ["--distributed"], "torchrun --nproc_per_node 2"),
        ("rsl_rl", ["--device", "abacus"], "--device abacus cannot be used"),
        ("rsl_rl", ["--seed", "-1"], "--seed"),
        ("rsl_rl", ["--video_length", "0"], "greater than 0"),
        ("rsl_rl", ["--agent", "absent.yaml"], "Cannot read absent.yaml"),
        ("rsl_rl", ["--resume", "--output-dir", "absent"], "no run to resume"),
    ],
)
def test_bad_flags_leave_nothing_behind(library, flags, said, capsys):
    assert train(library, *flags) == 2
    assert said in capsys.readouterr().err and not list(Path().iterdir())


def test_a_missing_library_gives_the_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "skrl", None)
    assert train("skrl") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "needs the rl extra" in line and "pip install" in line


@pytest.mark.slow
def test_two_processes_train_one_policy():
    Path("spy.py").write_text(
        "import os, shutil\n"
        "from rpent_apps.training import train\n"
        "export = train.export_policy\n"
        "def register():\n"
        "    train.export_policy = lambda *a: shutil.copy(export(*a), os.environ['RANK'])\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", 2]
    words = ["train", "--rl_library", "rsl_rl", "--task", "reach", "--distributed"]
    words += ["--num_envs", 8, "--max_iterations", 3, "--external_callback", "spy.register"]
    command = isolated([*torchrun, "--master_addr", "127.0.0.1", "-m", "rpent_apps.cli", *words])
    variables = environment(GLOO_SOCKET_IFNAME="lo")
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    (run,) = Path("logs").iterdir()
    assert weights("0") == weights("1") == weights(run / "policy.onnx")
    state = torch.load(run / "checkpoints/model_3.pt")["actor_state_dict"]
    assert state["obs_normalizer.count"] == 2 * 8 * 3 * HORIZON
