"""The tools for handles, knobs and drawers, on real Goal scenes. Pixels are of seed 10."""

import numpy as np
import pytest

from robots.libero.options import LiberoOptions
from rpent.errors import BadInput, Refused
from tests.support.libero import served

DRAWER = LiberoOptions(suite="libero_goal_swap", task=0, seed=10)
STOVE = LiberoOptions(suite="libero_goal_swap", task=7, seed=10)
HANDLE = {
    "xyz": [-0.275, -0.158, 1.017],
    "approach": [0, -0.95, -0.31],
    "finger_axis": [0, -0.31, 0.95],
    "standoff": 0.035,
}
TABLE_Z = 0.9


async def test_check_pose_tells_room_from_collision_without_moving(libero_env, tmp_path):
    async with served(libero_env, tmp_path, DRAWER) as robot:
        free = await robot.data("check_pose", xyz=[-0.1, 0.05, 1.2])
        assert (free["clear"], free["width"], free["points_between_fingers"]) == (True, 0.08, 0)
        handle = await robot.data("check_pose", **HANDLE)
        assert handle["points_between_fingers"] > 0
        inside = await robot.data("check_pose", **HANDLE | {"xyz": [-0.275, -0.22, 1.017]})
        assert not inside["clear"]
        assert not (await robot.data("check_pose", xyz=[2, 0, 1]))["reachable"]
        assert robot.episode.run.action_count == 0


async def test_a_hand_that_cannot_turn_at_arms_length_turns_nearer_the_base(libero_env, tmp_path):
    kitchen = LiberoOptions(suite="libero_10_task", task=9, seed=10)
    pose = {"xyz": [-0.04, -0.285, 1.03], "approach": [0, 0.77, -0.64], "finger_axis": [1, 0.03, 0]}
    async with served(libero_env, tmp_path, kitchen) as robot:
        await robot.result("move_pose", xyz=[-0.045, -0.175, 1.2], target_yaw=1.5)
        await robot.result("move_pose", xyz=[-0.045, -0.175, 1.123], target_yaw=3.08)
        assert (await robot.result("reach", **pose, width=0.05, standoff=0.04))["reached"]


async def test_shapes_fitted_to_the_table_and_a_plate(libero_env, tmp_path):
    async with served(libero_env, tmp_path, DRAWER) as robot:
        region = {"row_range": [430, 500], "col_range": [200, 400]}
        table = await robot.data("fit_shape", shape="plane", **region)
        assert table["normal"] == pytest.approx([0, 0, 1], abs=0.01)
        assert table["world_xyz"][2] == pytest.approx(TABLE_Z, abs=0.002)
        with pytest.raises(Refused, match="No point"):
            await robot.data("fit_shape", shape="circle", z_min=1.5, **region)

        plate = await robot.data("segment", point=[365, 237])
        left, top, right, bottom = plate["box"]
        half = {"row_range": [top, bottom], "col_range": [(left + right) // 2, right]}
        rim = await robot.data("fit_shape", shape="circle", z_min=plate["z_top"] - 0.002, **half)
        assert rim["world_xyz"][:2] == pytest.approx(plate["world_xyz"][:2], abs=0.005)
        assert rim["radius"] == pytest.approx(plate["rim_radius"], abs=0.005)
        box = await robot.data("fit_shape", shape="box", z_min=TABLE_Z + 0.005, **half)
        assert box["size"][:2] == pytest.approx([2 * rim["radius"], rim["radius"]], abs=0.012)


async def test_a_guarded_push_stops_at_the_table(libero_env, tmp_path):
    async with served(libero_env, tmp_path, DRAWER) as robot:
        over = await robot.result("reach", xyz=[0.05, 0.2, 0.95], approach=[0, 0, -1], width=0)
        assert over["reached"]
        assert not over["contact"]
        with pytest.raises(Refused, match="below the work surface"):
            await robot.result("push", direction=[0, 0, -1], distance=0.2)
        way = over["final_eef_pos"][2] - TABLE_Z - 0.002
        down = {"direction": [0, 0, -1], "distance": way, "step_clip": 0.01, "max_force": 12}
        touch = await robot.result("push", **down)
        assert touch["stop_reason"] in ("force_limit", "stalled") or touch["contact"]
        assert touch["final_eef_pos"][2] == pytest.approx(TABLE_Z + 0.009, abs=0.005)


async def test_an_arc_keeps_its_radius_and_turns_the_hand(libero_env, tmp_path):
    async with served(libero_env, tmp_path, DRAWER) as robot:
        start = np.array((await robot.data("view_env_state"))["state"]["robot0_eef_pos"])
        swung = await robot.data(
            "move_arc", pivot=(start + np.array([0.1, 0, 0])).tolist(), angle=-1.0
        )
        wanted = start + 0.1 * np.array([1 - np.cos(1), np.sin(1), 0])
        assert swung["log"]["result"]["reached"]
        assert swung["state"]["robot0_eef_pos"] == pytest.approx(wanted, abs=0.01)
        x, y, *_ = swung["state"]["robot0_eef_quat"]
        assert 2 * np.arctan2(y, x) == pytest.approx(-1.0, abs=0.08)


async def test_a_drawer_is_pulled_by_its_handle(libero_env, tmp_path):
    async with served(libero_env, tmp_path, DRAWER) as robot:
        assert (await robot.result("grasp", **HANDLE, width=0.04))["holding"]
        with pytest.raises(Refused, match="already holds"):
            await robot.result("grasp", **HANDLE)
        pulled = await robot.result("push", direction=[0, 1, 0], distance=0.2)
        assert pulled["stop_reason"] == "task_solved"
        assert pulled["moved_m"] > 0.12


async def test_a_knob_is_turned_with_an_opening_that_the_tool_chooses(libero_env, tmp_path):
    async with served(libero_env, tmp_path, STOVE) as robot:
        with pytest.raises(BadInput, match="runs along the approach"):
            await robot.result("grasp", xyz=[0, 0, 1], approach=[0, 0, -1], finger_axis=[0, 0, 1])
        knob = await robot.result("grasp", xyz=[-0.059, 0.132, 0.942], finger_axis=[0, 1, 0])
        assert knob["holding"]
        assert (await robot.data("move_arc", angle=1.5, max_force=100))["terminated"]


async def test_a_grip_that_is_lost_on_an_arc_is_called_dropped(libero_env, tmp_path):
    async with served(libero_env, tmp_path, STOVE) as robot:
        knob = await robot.result("grasp", xyz=[-0.059, 0.132, 0.95], finger_axis=[0, 1, 0])
        assert knob["holding"]
        upwards = {"pivot": [0.4, 0.132, 0.95], "axis": [0, 1, 0], "turn_hand": False}
        swung = await robot.result("move_arc", **upwards, angle=0.3, max_force=200)
        assert (swung["stop_reason"], swung["holding"]) == ("dropped", False)
