"""The twin through MCP. The tests read the objects' true places, and the tools never do."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.arx_blocks import calls_for, pixel_of
from robots.arx_x5.embodiment import TABLE_Z
from robots.arx_x5.tasks import STACK
from rpent.errors import BadInput, Fault, Refused
from rpent.records.run import Run
from rpent.robot import Setpoint
from skills.manipulation import by_colour as carrying
from tests.support.arx import decoded, lifting_calls, served, twin_env
from tests.support.processes import rpent
from tests.support.reports import content_of
from tests.support.scripted_vision import scripted_molmo, scripted_sam


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    with twin_env(tmp_path_factory.mktemp("arx")) as rpc:
        yield rpc


def top_of(env, name):
    thing = env.call("truth.objects")[name]
    return np.add(thing["centre"], [0, 0, thing["halves"][1 if name == "green_can" else 2]])


async def head_of(robot):
    return decoded((await robot.client.call("view_env_state")).images[0])


def pixel_at(robot, camera, xyz):
    return np.rint(robot.episode.observations.frame(camera).project(xyz)[0]).tolist()


async def test_a_stack_from_colour_alone_of_which_the_agent_learns_nothing(env, tmp_path):
    folder = tmp_path / "stack_blocks"
    async with served(env, folder, task_id=STACK, seed=424242, max_episode_steps=1717) as robot:
        mcp, head = robot.client.mcp, await head_of(robot)
        seen = [mcp.instructions, await mcp.list_tools()]
        for tool, arguments in calls_for(STACK, head):
            seen.append(await robot.data(tool, **arguments))
        picked, placed = seen[-2:]
        assert picked["log"]["result"]["holding"] is True
        assert picked["state"][f"{arguments['arm']}_arm"]["gripper_command"] == 0
        assert robot.episode.success and not placed["terminated"]
        home = await robot.data("move_home", arm=arguments["arm"])
        assert home["log"]["result"]["reached"]

        # The block now stands on another, which only a second view can tell.
        await robot.result("move_to", arm=arguments["arm"], xyz=[*beside(env), TABLE_Z + 0.2])
        upper = await robot.data("segment", point=pixel_of("red", await head_of(robot)))
        assert upper["n_views"] > 1 and upper["z_support"] > TABLE_Z + 0.015
        assert upper["world_xyz"] == pytest.approx(top_of(env, "red_block"), abs=0.005)

        for tool in ("read_text_file", "list_dir", "view_height_map"):
            with pytest.raises(BadInput, match="not offered under this observation contract"):
                await robot.data(tool, path="run.json")
        seen += [home, upper, await robot.data("view_camera_meta")]
        seen.append(await robot.data("finish", status="success", summary="Stacked."))
        assert seen[-1]["success"] is None and not seen[-2]["camera_meta"]["has_depth"]
    for secret in ("424242", "1717", "stack_blocks", "task_id", "solved", "gripper_opening"):
        assert secret not in str(seen)
    assert Run(folder).success and not list(folder.glob("frames/*.png"))
    done = rpent("verify", folder)
    assert done.returncode == 0 and "not solved" not in done.stdout, done.stdout + done.stderr

    steps = Run(folder).steps
    steps[1]["state"]["left_arm"]["tcp_pose"][2] += 0.005
    (folder / "steps.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps))
    done = rpent("verify", folder)
    assert done.returncode == 1 and "At step 1, left_arm.tcp_pose is 5.0 mm off" in done.stdout


def beside(env):
    """Where a level hand's wrist camera has the red block in view."""
    x, y, _ = top_of(env, "red_block")
    return x + np.sign(x) * 0.06, y - 0.12


async def test_a_lift_after_the_last_step_does_not_count_and_nothing_says_so(env, tmp_path):
    async with served(env, tmp_path, seed=1, max_episode_steps=20) as robot:
        ((tool, arguments),) = lifting_calls(await head_of(robot))
        reply = await robot.data(tool, **arguments)
        assert reply["log"]["result"]["holding"] and not reply["truncated"]
        assert top_of(env, "red_block")[2] > TABLE_Z + 0.09 and not robot.episode.success
        with pytest.raises(Refused, match="already holds"):
            await robot.data(tool, **arguments)

        # The hand is level after it has gone home, and place turns it back.
        arm, spot = arguments["arm"], top_of(env, "red_block") * [1, 1, 0] + [0, 0.02, TABLE_Z]
        await robot.result("move_home", arm=arm)
        assert (await robot.result("place", arm=arm, xyz=spot.tolist()))["reached"]
        assert top_of(env, "red_block")[:2] == pytest.approx(spot[:2], abs=0.01)


async def test_a_block_that_does_not_rise_or_that_falls_is_not_held(env, tmp_path, monkeypatch):
    """The fingers are made to close just above it."""
    measured = carrying._scene_of

    def too_high(arm, solid):
        return measured(arm, replace(solid, bottom=solid.top, top=solid.top + solid.height))

    async with served(env, tmp_path, seed=2) as robot:
        ((tool, arguments),) = lifting_calls(await head_of(robot))
        with monkeypatch.context() as patch:
            patch.setattr(carrying, "_scene_of", too_high)
            missed = await robot.result(tool, **arguments)
        assert (missed["holding"], missed["stop_reason"]) == (False, "empty_grasp")
        closed = await robot.result("set_gripper", arm=arguments["arm"], gripper="close", steps=1)
        assert closed["holding"] is None and not robot.episode.success
        assert (await robot.result(tool, **arguments, step=0))["holding"] is True
        assert robot.episode.success

        # It slips out, and the skill is not told.
        arm = arguments["arm"]
        pose = robot.episode.state.arms[arm].pose
        for opening in [0.088] * 8 + [0.0] * 8:
            robot.episode.robot.tick({arm: Setpoint(pose, opening)})
        spot = top_of(env, "blue_block").tolist()
        lost = await robot.result("place", arm=arm, xyz=spot)
        assert (lost["stop_reason"], lost["released"]) == ("dropped", False)


async def test_measuring_with_no_depth(env, tmp_path):
    async with served(env, tmp_path, seed=2) as robot:
        head, can = await head_of(robot), top_of(env, "green_can")
        found = await robot.data("segment", point=pixel_of("green", head))
        radius, half_height, _ = env.call("truth.objects")["green_can"]["halves"]
        assert found["shape"] == "cylinder" and found["z_support"] == TABLE_Z
        assert found["world_xyz"] == pytest.approx(can, abs=0.003)
        assert found["size"] == pytest.approx(
            2 * np.array([radius, radius, half_height]), abs=0.003
        )

        (row, col), other = pixel_at(robot, "head", can), pixel_at(robot, "left_wrist", can)
        on_table = await robot.data("back_project", row=row, col=col)
        at_height = await robot.data("back_project", row=row, col=col, z=can[2])
        crossed = await robot.data(
            "triangulate", point=[row, col], other_point=other, other_camera="left_wrist"
        )
        assert on_table["world_xyz"][2] == TABLE_Z and on_table["world_xyz"][1] > can[1] + 0.01
        assert at_height["world_xyz"] == pytest.approx(can, abs=0.003)
        assert crossed["world_xyz"] == pytest.approx(can, abs=0.003) and crossed["gap_m"] < 0.003

        assert not (await robot.data("segment", point=[120, 320]))["found"]
        twice = {"point": [9, 9], "other_point": [300, 300], "other_camera": "head"}
        for tool, arguments, message in [
            ("triangulate", twice, "nearly the same place"),
            ("triangulate", twice | {"other_camera": "wrist"}, "Unknown other_camera 'wrist'"),
            ("back_project", {"row": 0, "col": 0, "camera": "left_wrist"}, "looks away"),
            ("back_project", {"row": 480, "col": 0}, "outside the image"),
            ("segment", {"prompt": "the can"}, "needs SAM 3"),
            ("pick", {"arm": "left", "point": [120, 320]}, "bare surface"),
            ("pick", {"arm": "left", "point": [330, 90]}, "the robot itself"),
            ("pick", {"arm": "left"}, r"point=\[row, col\]"),
            ("place", {"arm": "left", "point": [120, 320]}, "holds nothing"),
            ("move_to", {"arm": "left", "xyz": [0, 0, 0.7]}, "below the work surface"),
        ]:
            with pytest.raises(BadInput, match=message):
                await robot.data(tool, **arguments)
        assert robot.episode.run.action_count == 0


async def test_sam_and_molmo_find_things_for_a_robot_with_no_depth(env, tmp_path):
    masks, pixels = {}, {}
    with scripted_sam(masks) as sam, scripted_molmo(pixels) as molmo:
        async with served(env, tmp_path / "molmo", seed=2, molmo_endpoint=molmo) as robot:
            head, top = await head_of(robot), top_of(env, "red_block")
            row, col = pixels.setdefault("brick", [pixel_of("red", head)])[0]
            on_table = await robot.data("back_project", row=row, col=col)
            assert (await robot.data("point", prompt="brick"))["world_xyz"] == on_table["world_xyz"]
            found = await robot.data("segment", prompt="brick")
            assert found["world_xyz"] == pytest.approx(top, abs=0.004)
        async with served(env, tmp_path / "sam", seed=2, sam3_endpoint=sam) as robot:
            await robot.data("view_camera_meta")
            red, green, _ = robot.episode.robot.capture(["head"])["head"].rgb.transpose(2, 0, 1)
            masks["brick"] = [(0.9, red // 2 > green)]
            with pytest.raises(Refused, match="finds no 'duck'"):
                await robot.data("pick", arm="left", prompt="duck")
            assert (await robot.result("pick", arm="left", prompt="brick"))["holding"]


async def test_a_fault_does_not_name_the_run_folder(env, tmp_path, monkeypatch):
    def fail(*_):
        raise Fault(f"It broke. Its log is {tmp_path}/env_server.log.")

    async with served(env, tmp_path) as robot:
        await robot.data("view_env_state")
        monkeypatch.setattr(robot.episode.robot, "tick", fail)
        with pytest.raises(Fault, match="It broke") as raised:
            await robot.data("release", arm="left")
        stale = await robot.data("view_env_state")
    assert "It broke" in stale["stale_reason"]
    assert tmp_path.name not in f"{raised.value} {stale}" and str(tmp_path) in Run(tmp_path).error


async def test_native_has_depth_the_measured_opening_and_the_outcome(env, tmp_path):
    async with served(env, tmp_path, task_id=STACK, contract="native") as robot:
        (_, pick), (_, place) = calls_for(STACK, await head_of(robot))
        row, col = pixel_at(robot, "head", top := top_of(env, "blue_block"))
        measured = await robot.data("back_project", row=row, col=col)
        assert measured["world_xyz"] == pytest.approx(top, abs=0.003)
        picked = await robot.data("pick", **pick)
        assert picked["state"][f"{pick['arm']}_arm"]["gripper_opening"] > 0.025
        assert (await robot.data("place", **place))["terminated"]
        assert json.loads((await robot.data("read_text_file", path="run.json"))["content"])["task"]
        assert (await robot.data("finish", status="success", summary="."))["success"] is True


async def test_a_noisy_depth_camera_still_stacks_the_blocks(env, tmp_path):
    flags = {"task_id": STACK, "contract": "native", "depth_noise": "d455"}
    async with served(env, tmp_path, **flags) as robot:
        (_, pick), (_, place) = calls_for(STACK, await head_of(robot))
        assert not robot.episode.observations.frame("head").valid.all()
        assert len((await robot.data("view_scene"))["things"]) == 3
        assert (await robot.result("pick", **pick))["holding"]
        assert (await robot.data("place", **place))["terminated"]


def test_a_step_is_clipped_before_a_link_meets_the_table_or_the_other_arm():
    from robots.arx_x5.robot import ArxRobot
    from robots.arx_x5.twin.plant import Twin

    lying_down = [0, 2.6, 1.0, 1.4, 0, 0, 1]
    for action in (lying_down * 2, [-1.57, 1.6, 1.4, 0, 0, 0, 1, 1.57, 1.6, 1.4, 0, 0, 0, 1]):
        robot = ArxRobot(twin := Twin())
        for _ in range(80):
            sent = robot.act(np.array(action)).action
            links = (f"{arm}/link{number}" for arm in ("left", "right") for number in range(1, 7))
            assert set().union(*map(twin._touching, links)) <= twin.objects().keys()
        assert np.abs(np.subtract(sent, action)).max() > 0.1 and np.abs(sent).max() > 1


@pytest.mark.slow
async def test_a_recipe_is_swept_and_reported(env, tmp_path):
    async with served(env, tmp_path / "run", seed=3) as robot:
        ((tool, arguments),) = lifting_calls(await head_of(robot))
        await robot.data(tool, **arguments)
    (recipe,) = tmp_path.glob("run/*_recipe.jsonl")
    flags = ["--robot", "arx_x5", "--tasks", "0,1", "--seeds", "3", "--workers", "1"]
    done = rpent(
        "eval", *flags, "--planner=replay", "--recipe", recipe, "--output-dir", tmp_path / "s"
    )
    lines = map(json.loads, (tmp_path / "s/results.jsonl").read_text().splitlines())
    assert {line["task"]: line["success"] for line in lines} == {0: True, 1: False}, done.stderr
    assert rpent("report", tmp_path / "run").returncode == 0
    assert content_of(tmp_path / "run")["ending"] == "solved"
    assert (tmp_path / "run/episode.mp4").exists()
