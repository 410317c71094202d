"""RPent's RoboCasa tools, against the simulator's own positions."""

import math

import numpy as np
import pytest

from rpent.errors import BadInput, Refused
from rpent.geometry.pose import Pose, pitch_of, wrapped
from tests.support.robocasa import served


def base_of(robot):
    shown = robot.episode.state.shown
    return Pose.from_quat(shown["robot0_base_pos"], shown["robot0_base_quat"])


def hand_of(robot):
    return robot.episode.state.arms["arm"].pose


async def test_the_base_drives_in_its_own_frame_and_carries_the_arm(robocasa_env, tmp_path):
    async with served(robocasa_env, tmp_path) as robot:
        start_yaw = robot.episode.state.shown["robot0_base_yaw"]
        riding = base_of(robot).to_local(hand_of(robot).position)
        turn = await robot.result("move_base", turn=0.5, steps=20)
        assert wrapped(turn["base_yaw"] - start_yaw) == pytest.approx(0.6, abs=0.08)
        for speeds, way in (({"forward": 0.5}, [1, 0, 0]), ({"lateral": -0.5}, [0, -1, 0])):
            before = base_of(robot)
            result = await robot.result("move_base", **speeds)
            assert before.to_local(base_of(robot).position) == pytest.approx(
                0.12 * np.array(way), abs=0.015
            )
            assert result["base_moved"] == pytest.approx(
                base_of(robot).position - before.position, abs=1e-3
            )
        assert base_of(robot).to_local(hand_of(robot).position) == pytest.approx(riding, abs=0.01)

        # The arm's controller works in the base's frame, and its tools in the world's.
        start = hand_of(robot).position
        assert (await robot.result("move_delta", dxyz=[0.05, 0, -0.03]))["reached"]
        assert hand_of(robot).position - start == pytest.approx([0.05, 0, -0.03], abs=0.004)
        assert (await robot.result("rotate_pitch", target_pitch=0.3))["reached"]
        assert pitch_of(hand_of(robot).rotation) == pytest.approx(0.3, abs=0.03)

        assert (await robot.result("move_base", forward=0.2, steps=3))["stop_reason"] == "stalled"


async def test_the_cube_comes_into_reach_and_is_carried_away(robocasa_env, tmp_path):
    async with served(robocasa_env, tmp_path, seed=1) as robot:
        cube = robocasa_env.call("test.cube")
        found = await robot.data("query_world_map", z_min=0.81, z_max=0.9, x_range=[-1, 1])
        (cluster,) = found["clusters"]
        assert math.dist(cluster["center_xyz"], cube) < 0.03
        batch = await robot.data("back_project_batch", pixels=[*cluster["sample_pixels"], [600, 0]])
        assert math.dist(batch["summary"]["median_xyz"], cube) < 0.04
        assert [each["valid"] for each in batch["results"]] == [True, False]
        assert "outside the image" in batch["results"][1]["error"]
        floor = await robot.data("query_world_map", z_min=-0.02, z_max=0.02, camera="navview")
        assert floor["clusters"][0]["pixel_count"] > 50_000

        with pytest.raises(Refused, match="Nothing moved"):
            await robot.result("scripted_grasp", xyz=cube.tolist())
        blocked = await robot.result("navigate_to", xy=cube[:2].tolist(), tol=0.05)
        assert blocked["stuck"] and not blocked["reached"] and blocked["steps_used"] < 100
        assert (await robot.result("move_base", forward=-0.5, steps=10))["reached"]
        await robot.result("move_pose", xyz=[*cube[:2], 1.0], approach=[0, 0, -1])
        grasp = await robot.result("scripted_grasp", xyz=cube.tolist())
        assert grasp["holding"] and robocasa_env.call("test.cube")[2] > cube[2] + 0.1
        assert (await robot.result("move_base", forward=-1, turn=0.3, steps=8))["holding"]
        assert math.dist(robocasa_env.call("test.cube"), hand_of(robot).position) < 0.03


@pytest.mark.slow
async def test_a_point_behind_is_faced_first(robocasa_env, tmp_path):
    async with served(robocasa_env, tmp_path) as robot:
        target = base_of(robot).to_world(np.array([-0.4, 0.6, 0]))
        result = await robot.result("navigate_to", xy=target[:2].tolist(), tol=0.3)
        assert result["reached"]
        assert base_of(robot).to_local(target) == pytest.approx([0.3, 0, 0], abs=0.02)


async def test_mistakes_are_refused_and_steps_run_out(robocasa_env, tmp_path):
    async with served(robocasa_env, tmp_path, max_episode_steps=20) as robot:
        for tool, arguments, message in [
            ("navigate_to", {"xy": [150, 40]}, "Units are metres"),
            ("navigate_to", {"xy": [0, math.inf]}, "xy="),
            ("move_base", {"turn": 90}, "From -1 to 1"),
            ("move_delta", {"dxyz": [5, 0, 0]}, "in metres"),
            ("rotate_pitch", {"target_pitch": 45}, "radians"),
            ("query_world_map", {"z_min": 1.2}, "above z_max"),
            ("back_project_batch", {"pixels": [10, 20]}, r"each \[row, col\]"),
            ("rldx_arm", {"prompt": "lift"}, "--vla-endpoint"),
            ("reset", {}, "only with --explore"),
        ]:
            with pytest.raises(BadInput, match=message):
                await robot.data(tool, **arguments)
        assert robot.episode.run.action_count == 0

        assert (await robot.result("set_gripper"))["stop_reason"] == "empty_grasp"
        ended = await robot.result("move_base", lateral=1, steps=50)
        assert ended["stop_reason"] == "out_of_steps" and robot.episode.run.action_count == 20
