"""rldx_skill and rldx_arm in the simulator, with a scripted policy on both protocols."""

import asyncio

import numpy as np
import pytest

from rpent.errors import BadInput, Fault
from rpent.records.run import Run
from tests.support.processes import started, until
from tests.support.robocasa import served
from tests.support.scripted_rldx import KEYS, chunk, scripted_rldx

WRIST, TASK = "video.robot0_eye_in_hand", "annotation.human.task_description"
both = pytest.mark.parametrize("protocol", ["rldx", "rpent"])


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    with scripted_rldx(tmp_path_factory.mktemp("rldx") / "log") as policy:
        yield policy


@pytest.fixture
def attached(robocasa_env, policy, tmp_path):
    def serve(protocol, to=policy, **flags):
        return served(robocasa_env, tmp_path / "run", vla_endpoint=to.addresses[protocol], **flags)

    policy.write(chunk())
    return serve


@both
async def test_what_the_policy_sees_and_when_it_forgets(attached, policy, protocol):
    policy.write(chunk(shift=(0, 0, -0.5)))
    async with attached(protocol) as robot:
        start = (await robot.data("view_env_state"))["state"]
        first = await robot.result("rldx_skill", prompt="only logged", max_chunks=1)
        assert (first["status"], first["steps_used"], first["history_reset"]) == ("cap", 8, True)
        now = robot.episode.state.shown
        assert now["robot0_eef_pos"][2] < start["robot0_eef_pos"][2] - 0.03

        short = {"max_chunks": 1, "n_action_steps": 1}
        own = {"prompt": "go on", "use_prompt": True, **short}
        results = [await robot.result("rldx_arm", **short), await robot.result("rldx_arm", **own)]
        results.append(await robot.result("rldx_arm", force_reset=True, **own))
        await robot.result("move_base", steps=1)
        results.append(await robot.result("rldx_arm", **own))
        assert [each["history_reset"] for each in results] == [False, True, True, True]

        seen, options = zip(*policy.requests(), strict=True)
        assert [each["reset_memory"] for each in options] == [[True], [False], *[[True]] * 3]
        language = robot.episode.info.task_language
        assert [each[TASK] for each in seen] == [[language]] * 2 + [["go on"]] * 3
        for camera in KEYS["video"]:
            video = seen[1][f"video.{camera}"]
            assert video.shape == (1, 4, 256, 256, 3) and video.dtype == np.uint8
        distinct = [len({frame.tobytes() for frame in each[WRIST][0]}) for each in seen]
        assert distinct == [1, 4, 1, 1, 1]
        for key in KEYS["state"]:
            state = seen[1][f"state.{key}"]
            assert state.shape[:2] == (1, 1) and state.dtype == np.float32
        assert seen[1]["state.base_position"][0, 0] == pytest.approx(
            now["robot0_base_pos"], abs=1e-3
        )
        rise = now["robot0_eef_pos"][2] - now["robot0_base_pos"][2]
        relative = seen[1]["state.end_effector_position_relative"]
        assert relative[0, 0, 2] == pytest.approx(rise, abs=0.01)

        # Upright, like the agent's own image of that moment.
        scene = robot.episode.observations.frame("wrist").rgb[::2, ::2].astype(int)
        last = seen[-1][WRIST][0, -1]
        assert np.abs(scene - last).mean() < 0.5 * np.abs(scene - last[::-1]).mean()
    (session,) = {each["session_ids"][0] for each in options}
    await until(lambda: policy.resets() == [session])


async def test_rldx_arm_holds_the_base_that_rldx_skill_drives(attached, policy):
    policy.write(chunk(base=(1, 0, 0, 0), mode=1.0))
    async with attached("rldx") as robot:
        assert (await robot.result("rldx_arm", max_chunks=1, n_action_steps=2))["base_drift"] < 3e-3
        start = robot.episode.state.shown
        assert (await robot.result("rldx_skill", max_chunks=1))["base_drift"] > 0.15
        dx, dy, _ = np.subtract(
            robot.episode.state.shown["robot0_base_pos"], start["robot0_base_pos"]
        )
        assert start["robot0_base_yaw"] > 0.2 and 0 <= dy < dx


async def test_an_empty_hand_settles_and_a_full_one_lifts(attached, policy, robocasa_env, tmp_path):
    async with attached("rpent", seed=1) as robot:
        with pytest.raises(BadInput, match="needs a prompt"):
            await robot.result("rldx_arm", use_prompt=True)
        policy.write(chunk(close=1.0))
        assert not (await robot.result("rldx_arm", max_chunks=1, n_action_steps=2))["grasped"]
        idle = await robot.result("rldx_arm", settle_patience=1)
        assert idle["status"] == "settled" and idle["chunks_used"] <= 3
        assert not idle["grasp_detected"]

        cube = robocasa_env.call("test.cube").tolist()
        await robot.result("navigate_to", xy=cube, tol=0.6, gripper="open")
        await robot.result("reach", xyz=cube, approach=[0, 0, -1])
        policy.write(chunk(close=0.9), chunk(shift=(0, 0, 1), close=0.9))
        lift = await robot.result("rldx_arm", max_chunks=2)
        assert lift["grasped"] and lift["grasp_contact"] and lift["held_apart"]
        assert lift["peak_lift"] > 0.04 and lift["status"] == "cap" and not lift["terminated"]
    assert Run(tmp_path / "run").success


@both
async def test_nothing_of_a_bad_or_late_reply_is_run(attached, policy, protocol):
    late_nan, drive = chunk(), chunk(base=(1, 0, 0, 0))
    late_nan["action.base_motion"][0, 15, 1] = np.nan
    narrow = chunk() | {"action.base_motion": np.zeros((1, 16, 3), np.float32)}
    async with attached(protocol) as robot:
        for reply, message in [
            (late_nan, "not finite"),
            (narrow, r"base_motion has the shape \(1, 16, 3\), not \(1, 16, 4\)"),
            ({"action.x": np.zeros((1, 16, 1))}, "lacks action.end_effector_position"),
            ("raise", "CUDA out of memory"),
        ]:
            policy.write(reply)
            with pytest.raises(Fault, match=message):
                await robot.result("rldx_skill")

        options = robot.episode.options
        robot.episode.options = options.model_copy(update={"vla_timeout_s": 1})
        policy.write("hang", drive, chunk())
        with pytest.raises(Fault, match="within 1 s"):
            await robot.result("rldx_skill")
        assert robot.episode.run.action_count == 0
        policy.release()
        robot.episode.options = options
        after = await robot.result("rldx_skill", max_chunks=1, n_action_steps=3)
        assert after["steps_used"] == 3 and after["base_drift"] < 0.002


async def test_stop_ends_the_wait_for_a_reply(attached, policy):
    policy.write("hang", chunk(base=(1, 0, 0, 0)))
    async with attached("rldx") as robot:
        waiting = asyncio.create_task(robot.result("rldx_skill"))
        await until(policy.requests)
        await robot.data("stop")
        result = await waiting
        policy.release()
        assert (result["stop_reason"], result["steps_used"]) == ("stopped", 0)


@both
async def test_the_simulator_outlives_the_policy(attached, protocol, tmp_path):
    with scripted_rldx(tmp_path / "log") as mortal:
        mortal.write(chunk(), "die")
        async with attached(protocol, mortal, vla_timeout_s=3000) as robot:
            with pytest.raises(Fault, match=r"vla service.*after 2 control steps"):
                await robot.result("rldx_arm", n_action_steps=2)
            with pytest.raises(Fault, match="cannot be reached"):
                await robot.result("rldx_arm")
            assert (await robot.result("move_base", forward=0.6, steps=3))["moved"] > 0.02
    assert Run(tmp_path / "run").error is None


async def test_another_robots_checkpoint_ends_the_run_before_it_moves(attached, policy):
    policy.write(chunk(), video=["ego_view"], action=["left_arm"])
    async with attached("rldx") as robot:
        with pytest.raises(BadInput, match=r"needs the video ego_view.*RoboCasa365"):
            await robot.result("move_base", forward=1)
        assert robot.episode.run.action_count == 0


@pytest.mark.slow
def test_the_console_runs_a_chunk_and_takes_the_hand_home(robocasa_python, policy, tmp_path):
    policy.write(chunk(shift=(0, 0, -1), base=(0.6, 0, 0, 0), steps=4))
    words = ["model", "console", "--robot", "robocasa", "--task-name", "Lift"]
    words += ["--vla-endpoint", policy.addresses["rldx"], "--output-dir", tmp_path]
    with started(*words) as console:
        said = console.communicate("step\nreset\nquit\n", timeout=500)
    assert console.returncode == 0, said
    start, moved, home = (step["state"] for step in Run(tmp_path).steps)
    assert moved["robot0_eef_pos"][2] < start["robot0_eef_pos"][2] - 0.02
    driven = np.subtract(home["robot0_base_pos"], start["robot0_base_pos"])
    assert driven[0] > 0.04
    assert home["robot0_eef_pos"] == pytest.approx(start["robot0_eef_pos"] + driven, abs=0.015)
