"""`rpent export lerobot`, read back with pandas and replayed in the stock simulator."""

import json

import imageio_ffmpeg
import numpy as np
import pandas as pd
import pytest

import rpent
from robots.libero.demonstration import open_or_shut
from robots.libero.options import LiberoOptions
from rpent.records.run import Run
from rpent_apps.cli import main
from rpent_apps.evaluation.simulator import stock_simulator
from tests.support.libero import DEMO_FLAGS


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("export")
    solved, unsolved = str(home / "solved"), str(home / "unsolved")
    assert main(["run", *DEMO_FLAGS, "--planner", "flash", "--output-dir", solved]) == 0
    with rpent.launch("libero", suite="libero_object_swap", task=3, output_dir=unsolved) as robot:
        robot.set_gripper(gripper="close")
    assert main(["export", "lerobot", solved, unsolved, solved, "--out", str(home / "set")]) == 0
    return home


def frames_of(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(each, np.uint8).reshape(height, width, 3) for each in reader])


def test_the_exported_actions_solve_the_task_in_the_stock_simulator(home):
    table = pd.read_parquet(home / "set" / "data")
    actions, states = np.stack(table["action"]), np.stack(table["observation.state"])
    assert set(actions[:, 6]) == {-1, 1} and set(table["episode_index"]) == {0}
    task = Run(home / "solved").options(LiberoOptions).load_fields()
    with stock_simulator("libero") as simulator:
        replay = simulator.call("verify.replay", task, actions.tolist(), timeout_s=300)
    assert replay["success"]
    assert states[:, :3] == pytest.approx(
        np.array(replay["positions"]["robot0_eef_pos"][:-1]), abs=1e-3
    )


def test_the_videos_tasks_and_statistics_describe_the_frames(home):
    meta = home / "set" / "meta"
    info, stats = (json.loads((meta / f"{name}.json").read_text()) for name in ("info", "stats"))
    assert stats.keys() == info["features"].keys() and info["fps"] == 20
    assert list(pd.read_parquet(meta / "tasks.parquet").index) == [
        Run(home / "solved").task_language
    ]
    actions = np.stack(pd.read_parquet(home / "set" / "data")["action"])
    assert stats["action"]["std"] == pytest.approx(actions.std(axis=0), abs=1e-5)
    for key in ("observation.images.image", "observation.images.image2"):
        path = info["video_path"].format(video_key=key, chunk_index=0, file_index=0)
        frames = frames_of(home / "set" / path) / 255
        assert frames.shape == (info["total_frames"], 256, 256, 3)
        for name, measure in (("mean", np.mean), ("std", np.std), ("q50", np.median)):
            assert np.ravel(stats[key][name]) == pytest.approx(measure(frames, (0, 1, 2)), abs=0.02)


def test_unsolved_runs_are_taken_only_when_asked_for(home, tmp_path, capsys):
    words = ["export", "lerobot", str(home / "unsolved"), "--out"]
    assert main([*words, str(tmp_path / "set")]) == 2
    assert "--include-unsolved" in capsys.readouterr().err
    assert main([*words, str(home / "set"), "--include-unsolved"]) == 2
    assert "is not empty" in capsys.readouterr().err
    assert main([*words, str(tmp_path / "set"), "--include-unsolved"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


def test_another_robot_has_the_usual_layout(tmp_path):
    with rpent.launch("arx_x5", task_id=0, output_dir=tmp_path / "run") as robot:
        robot.set_gripper(arm="left", gripper="close")
    words = [str(tmp_path / "run"), "--include-unsolved", "--out", str(tmp_path / "set")]
    assert main(["export", "lerobot", *words]) == 0
    table = pd.read_parquet(tmp_path / "set" / "data")
    assert np.stack(table["action"]) == pytest.approx(
        np.array(Run(tmp_path / "run").actions), abs=1e-6
    )
    assert len(list((tmp_path / "set" / "videos").iterdir())) == 3


def test_a_narrowed_hand_counts_as_open_and_a_held_grip_as_shut():
    logged = [0, 1, 1, 1, 0, 0, 1, 1, 1, 1, 1, 0, 0, -1, -1, 0]
    assert open_or_shut(np.array(logged)).tolist() == [-1] * 6 + [1] * 7 + [-1] * 3
