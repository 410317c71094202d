"""One arm on its twin, over MCP."""

import asyncio
from functools import partial

import numpy as np
import pytest

import rpent
from benchmarks.drawer import trial, verdict
from benchmarks.twin_trial import judge
from bridges.planners.flags import PlannerFlags
from bridges.runner import run_episode
from robots import franka
from robots._shared.cell.single_arm_file import SingleArmFile
from robots._shared.drivers.rig import Target
from robots._shared.franka_twin.tabletop import THINGS, Tabletop
from robots.franka.backends import BACKENDS
from robots.franka.env_server import TwinCell
from robots.franka.options import FrankaOptions
from rpent.api.client import connected
from rpent.episode.env_process import load_task
from rpent.errors import Refused
from rpent.records.run import Run
from rpent.rpc.directory import running_servers
from rpent_apps.cli import main
from tests.support.exported import write_policy
from tests.support.processes import until
from tests.support.twin import attached_episode, twin


@pytest.fixture
def single(single_twin_env, tmp_path):
    return lambda **flags: twin(single_twin_env, tmp_path / "run", robot="franka", **flags)


def test_the_smoke_test_names_no_arm_keeps_its_caps_and_is_verified(tmp_path, capsys):
    with rpent.launch("franka", output_dir=tmp_path / "run") as robot:
        robot.images = False
        assert "handoff" not in robot.tools
        assert robot.describe_franka_setup().data["coordinate_frame"] == "base"
        moved = robot.move_delta(delta_xyz=[0.01, 0, -0.015]).data["log"]["result"]["moved_xyz"]
        np.testing.assert_allclose(moved, [0.01, 0, -0.015], atol=0.003)
        assert robot.rotate_delta(delta_rpy=[0, 0, 0.1]).data["log"]["result"]["reached"]
        assert not robot.close_gripper().data["state"]["franka_arm"]["gripper_open"]
        with pytest.raises(Refused, match=r"max_call_m is 0\.02"):
            robot.move_delta(delta_xyz=[0, 0, 0.03])
        with pytest.raises(Refused, match=r"max_call_rad is 0\.15"):
            robot.rotate_delta(delta_rpy=[0, 0, 0.2])
    assert main(["verify", str(tmp_path / "run")]) == 0
    assert "by the operator's word" in capsys.readouterr().out


async def test_the_cameras_find_each_thing_and_the_drawers_handle(single, single_twin_env):
    async with single(seed=4, depth_noise="d455") as robot:
        chest, *things = (await robot.data("view_scene"))["things"]
    [drawer], truth = chest["parts"], single_twin_env.call("truth.things")
    assert (drawer["kind"], drawer["open"]) == ("drawer", False)
    handle = single_twin_env.call("truth.drawer")["handle"]
    assert np.linalg.norm(np.subtract(drawer["world_xyz"], handle)) < 0.01
    assert len(things) == len(truth)
    for name, thing in truth.items():
        [seen] = [each for each in things if name.partition("_")[0] in each["colour"]]
        assert np.linalg.norm(np.subtract(seen["world_xyz"], thing["centre"])[:2]) < 0.01


def test_a_seed_gives_one_layout_in_which_nothing_overlaps():
    for seed in range(50):
        places = {name: at[:2] for name, (_, at) in Tabletop().layout(seed).items()}
        assert np.array_equal(places["chest"], Tabletop().layout(seed)["chest"][1][:2])
        for one, other in ((a, b) for a in THINGS for b in THINGS if a < b):
            gap = np.linalg.norm(places[one] - places[other])
            assert gap > THINGS[one].radius + THINGS[other].radius


async def test_the_drawer_task_is_solved_by_the_operators_verdict(single_twin_env, tmp_path):
    single_twin_env.call("test.begin", 1, 0, True)
    assert not verdict(single_twin_env)[0]
    assert await trial(single_twin_env, 0, tmp_path / "run", "d455")
    opened = Run(tmp_path / "run").steps[1]["result"]
    assert opened["moved_m"] == pytest.approx(0.18, abs=0.01) and opened["peak_force_n"] < 50


@pytest.mark.slow
async def test_flash_repeats_the_task_on_another_layout(single_twin_env, tmp_path):
    single_twin_env.call("test.begin", 1, 0, True)
    assert await trial(single_twin_env, 0, tmp_path / "run")
    plans = tmp_path / "plans"
    assert main(["flash", "generate", str(tmp_path / "run"), "--destination", str(plans)]) == 0
    options, flags = FrankaOptions(task_id=1, seed=1), PlannerFlags(planner="flash", plan_dir=plans)
    load_task(single_twin_env, options)
    again = partial(run_episode, franka, options, flags, tmp_path / "again", env=single_twin_env)
    running = asyncio.create_task(asyncio.to_thread(again))
    await until(running_servers)
    async with connected(operator=True) as operator:
        await judge(operator, partial(verdict, single_twin_env))
    assert (await running).exit_status == 0 and verdict(single_twin_env)[0]


async def test_a_policy_that_was_trained_on_one_of_two_arms_runs_here(single, tmp_path):
    target = [0.5, -0.1, 0.3]
    async with single(skill=[f"go={write_policy(tmp_path / 'policy.onnx')}"]) as robot:
        view = await robot.data("go", xyz=target)
    assert view["log"]["result"]["reached"]
    assert np.linalg.norm(np.subtract(view["state"]["franka_arm"]["tcp_pose"][:3], target)) < 0.02


def test_an_env_server_of_the_other_robot_is_refused(single_twin_env, tmp_path):
    single_twin_env.call("test.begin", 1, 0, True)
    with (
        attached_episode(single_twin_env, tmp_path / "run") as episode,
        pytest.raises(rpent.RpentError, match="is for --robot franka"),
    ):
        episode.wait_ready()


@pytest.mark.parametrize(("model", "allowed"), [("fr3", True), ("panda", False)])
def test_the_guard_keeps_a_panda_short_of_an_fr3s_range(tmp_path, model, allowed):
    text = SingleArmFile.example.read_text().replace("model: fr3", f"model: {model}")
    (tmp_path / "cell.yaml").write_text(
        text.replace("-0.6, 0.0, -2.2, 0.0, 1.6", "0.3, 0.0, -1.9, 0.0, 3.74")
    )
    file = SingleArmFile.read(tmp_path / "cell.yaml")
    guard = TwinCell(BACKENDS.twin(file), file, 1, 0).robot.guard
    joints = file.rest()["franka"] + 0.03 * np.eye(7)[5]
    step = {"franka": Target(guard.kinematics.pose("franka", joints), joints, 0.08, by_joints=True)}
    try:
        if allowed:
            guard.step(step)
        else:
            with pytest.raises(Refused, match="a joint's range"):
                guard.step(step)
    finally:
        guard.close()
    assert (guard.rig.read()["franka"].joints[5] > 3.7525) == allowed
