"""The tools that move the hand and the fingers, on the real simulator."""

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation

from tests.support.libero import SAUCE, served

ABOVE = [-0.1, 0.0, 0.3]


@pytest.fixture
async def robot(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        yield robot


def rotation(data):
    return Rotation.from_quat(data["state"]["robot0_eef_quat"])


def position(data):
    return np.array(data["state"]["robot0_eef_pos"])


def gap(data):
    left, right = data["state"]["robot0_gripper_qpos"]
    return left - right


async def test_move_to_goes_straight_and_keeps_the_orientation(robot):
    start, target = await robot.data("view_env_state"), np.array([0.05, 0.2, 0.35])
    for _ in range(3):
        part = await robot.data("move_to", xyz=target.tolist(), max_steps=10)
        line = target - position(start)
        assert np.linalg.norm(np.cross(position(part) - target, line)) < 0.01 * np.linalg.norm(line)
    end = await robot.data("move_to", xyz=target.tolist(), tol=0.002)
    result = end["log"]["result"]
    assert (result["reached"], result["stop_reason"], result["contact"]) == (True, "reached", False)
    assert result["final_dist_m"] == approx(np.linalg.norm(position(end) - target), abs=2e-4)
    assert result["final_dist_m"] <= 0.002
    assert (rotation(end) * rotation(start).inv()).magnitude() <= 0.05


async def test_move_to_can_turn_and_grip_on_the_way(robot):
    data = await robot.data("move_to", xyz=ABOVE, target_yaw=0.8, gripper=1)
    x_axis = rotation(data).apply([1, 0, 0])
    assert np.arctan2(x_axis[1], x_axis[0]) == approx(0.8, abs=0.05)
    assert gap(data) < 0.005


async def test_a_gentle_descent_stops_at_a_touch(robot):
    await robot.data("move_to", xyz=[-0.25, 0.2, 0.04])
    result = await robot.result(
        "move_to", xyz=[-0.25, 0.2, 0], tol=0.001, step_clip=0.005, max_force=15
    )
    assert (result["stop_reason"], result["contact"]) == ("force_limit", True)
    assert result["peak_force_n"] < 100


async def test_move_pose_reaches_an_orientation_given_in_any_way(robot):
    data = await robot.data("move_pose", xyz=ABOVE, approach=[1, 0, -2], finger_axis=[0, -1, 0])
    assert rotation(data).apply([0, 0, 1]) == approx([0.447, 0, -0.894], abs=0.05)
    assert abs(rotation(data).apply([0, 1, 0])[1]) > 0.99

    # At full speed this turn swings the hand 8 cm off its place, which looks like a stall.
    data = await robot.data("move_pose", xyz=ABOVE, target_pitch=0.5, target_yaw=0)
    assert data["log"]["result"]["reached"]
    assert rotation(data).apply([0, 0, 1]) == approx([0, np.sin(0.5), -np.cos(0.5)], abs=0.05)

    wanted = Rotation.from_euler("xz", [np.pi, -0.6])
    data = await robot.data("move_pose", xyz=ABOVE, quat=wanted.as_quat().tolist(), ori_tol=0.02)
    assert (rotation(data) * wanted.inv()).magnitude() <= 0.021
    assert position(data) == approx(ABOVE, abs=0.012)


@pytest.mark.parametrize(
    ("tool", "angle", "axis"), [("rotate_wrist", "yaw", 2), ("rotate_pitch", "pitch", 0)]
)
async def test_a_turn_keeps_the_fingertips_in_place(robot, tool, angle, axis):
    start = await robot.data("view_env_state")
    end = await robot.data(tool, **{f"delta_{angle}": 0.6})
    assert (rotation(end) * rotation(start).inv()).as_rotvec() == approx(
        0.6 * np.eye(3)[axis], abs=0.021
    )
    assert position(end) == approx(position(start), abs=0.005)
    assert gap(end) == approx(gap(start), abs=0.002)
    back = await robot.result(tool, **{f"target_{angle}": -0.2})
    assert back["reached"] and back[f"final_{angle}"] == approx(-0.2, abs=0.025)


async def test_the_fingers_take_a_width_and_keep_it(robot):
    start = await robot.data("view_env_state")
    for width in (0.03, 0.06, 0.01):
        data = await robot.data("set_gripper", width=width)
        assert gap(data) == approx(width, abs=0.005) and not data["log"]["result"]["holding"]
    assert position(data) == approx(position(start), abs=0.002)
    assert gap(await robot.data("move_to", xyz=ABOVE)) == approx(0.01, abs=0.005)
    assert (await robot.result("set_gripper", gripper="open", steps=3))["steps_used"] == 3


async def test_fingers_that_are_still_closing_on_air_do_not_claim_to_hold(robot):
    early = await robot.result("set_gripper", gripper=1, steps=5)
    assert early["opening"] > 0.02 and early["holding"] is None
    shut = await robot.result("set_gripper", gripper=1, steps=30)
    assert (shut["holding"], shut["stop_reason"]) == (False, "empty_grasp")


async def test_a_grasp_from_basic_tools_holds_until_release(robot):
    x, y, top = (await robot.data("segment", point=SAUCE))["world_xyz"]
    await robot.data("move_to", xyz=[x, y, top + 0.08])
    await robot.data("move_to", xyz=[x, y, top - 0.03], tol=0.004)
    assert (await robot.result("set_gripper", gripper="close"))["holding"]
    assert (await robot.result("set_gripper", gripper="close", steps=1))["holding"]
    lifted = await robot.data("move_to", xyz=[x, y, top + 0.03])
    released = await robot.result("release")
    assert released["start_gripper_opening"] == approx(gap(lifted), abs=3e-4)
    assert released["start_gripper_opening"] > 0.01
    assert released["reached"] and released["final_gripper_opening"] > 0.07
