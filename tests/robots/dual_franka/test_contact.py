"""What the twin's arms touch, how hard, and what the results say of it. The simulator judges."""

import asyncio

import numpy as np
import pytest

from benchmarks.twin_calls import random_calls
from robots._shared.franka_twin.tableware import BASKET_HALVES, PIECES, layout
from rpent.errors import Refused
from tests.support.marks import slow
from tests.support.processes import until
from tests.support.twin import LONG_MOVE, twin

LIMIT_N = 40


def peak(env):
    """The greatest true force on any arm since the last look."""
    return max((force for *_, force in env.call("truth.look")["contacts"]), default=0.0)


def basket_wall(env):
    """The middle of the top of the wall that faces the right arm."""
    x, y, _ = env.call("truth.look")["centres"]["basket"]
    heading = layout(0)["basket"][2]
    return x + BASKET_HALVES[1] * np.sin(heading), y - BASKET_HALVES[1] * np.cos(heading)


async def thing_at(robot, xyz):
    things = (await robot.data("view_scene"))["things"]
    return min(things, key=lambda t: np.linalg.norm(np.subtract(t["world_xyz"], xyz)[:2]))


async def test_a_wrist_that_would_strike_the_table_is_refused_by_name(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        await robot.result("move_to", arm="left", xyz=[0.7, 0.35, 0.3])
        await robot.result("rotate_delta", arm="left", delta_rpy=[0, -1.57, 0])
        steps = len(twin_env.call("test.drives"))
        with pytest.raises(Refused, match=r"left arm's (link[67]|hand) would come .* the table"):
            await robot.result("move_to", arm="left", xyz=[0.7, 0.35, 0.01])
        assert len(twin_env.call("test.drives")) == steps and peak(twin_env) == 0
        check = await robot.data("check_pose", arm="left", xyz=[0.7, 0.35, 0.01], standoff=0)
        assert not check["clear"]
        assert (await robot.result("reach", arm="left", **check["nearest"]))["reached"]
        assert peak(twin_env) == 0


@pytest.mark.parametrize("noise", [None, *slow("d455")])
async def test_a_wall_is_met_slowly_and_a_repeat_does_not_push_on(twin_env, tmp_path, noise):
    async with twin(twin_env, tmp_path, depth_noise=noise) as robot:
        x, y = basket_wall(twin_env)
        await robot.result("move_to", arm="left", xyz=[x, y, 0.2])
        peaks, heights = [], []
        for _ in range(3):
            result = await robot.result("move_to", arm="left", xyz=[x, y, 0.01])
            peaks.append(peak(twin_env))
            trace = robot.episode.scratch["hand/left"].trace
            heights.append(min(state.pose.position[2] for state in trace))
            assert (result["stop_reason"], result["contact"]) == ("force_limit", True)
            assert result["peak_force_n"] == pytest.approx(peaks[-1], abs=1)
            assert result["blocked_by"]["part"] == "hand"
            assert result["blocked_by"]["xyz"][2] == pytest.approx(0.08, abs=0.01)
            assert robot.episode.state.arms["left"].force < 15
        assert LIMIT_N < peaks[0] < 1.5 * LIMIT_N and max(peaks[1:]) <= peaks[0]
        assert min(heights) > heights[0] - 0.0002
        assert (await robot.result("move_to", arm="left", xyz=[x, y, 0.2]))["reached"]


async def test_a_bowl_can_be_pushed_and_is_reported_as_disturbed(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        start = twin_env.call("truth.look")["centres"]["green_bowl"]
        bowl = await thing_at(robot, start)
        beside = start * [1, 1, 0] + [-PIECES["green_bowl"].radius - 0.022, 0, 0.025]
        fist = {"approach": [0, 0, -1], "width": 0}
        await robot.result("reach", arm="right", xyz=beside.tolist(), **fist)
        result = await robot.result(
            "move_to", arm="right", xyz=np.add(beside, [0.055, 0, 0]).tolist()
        )
        moved = twin_env.call("truth.look")["centres"]["green_bowl"] - start
        assert result["reached"] and 15 < result["peak_force_n"] < 1.5 * LIMIT_N and moved[0] > 0.02
        (report,) = result["disturbed"]
        assert report["id"] == bowl["id"]
        assert report["moved_m"] == pytest.approx(np.linalg.norm(moved), abs=0.006)


async def test_a_place_in_mid_air_tells_the_true_fall(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        standing = twin_env.call("truth.look")["centres"]["cup"]
        cup = await thing_at(robot, standing)
        assert (await robot.result("pick", arm="right", id=cup["id"]))["holding"]
        result = await robot.result("place", arm="right", xyz=[0.55, 0.3, 0.4])
        released_at = twin_env.call("test.heights_when_held")["cup"]
        fall = released_at - twin_env.call("truth.pieces")["cup"]["centre"][2]
        assert result["drop_m"] == pytest.approx(fall, abs=0.005)
        assert (result["placed"], result["reached"]) == (False, False)


@pytest.mark.parametrize("noise", [None, "d455"])
async def test_the_height_map_and_the_scene_list_all_six_things(twin_env, tmp_path, noise):
    async with twin(twin_env, tmp_path, depth_noise=noise) as robot:
        centres = twin_env.call("truth.look")["centres"]
        mapped = await robot.data("view_height_map")
        assert "not_listed" not in mapped
        for things in (mapped["objects"], (await robot.data("view_scene"))["things"]):
            places = np.array([thing["world_xyz"][:2] for thing in things])
            assert len(places) == 6
            for centre in centres.values():
                assert np.linalg.norm(places - centre[:2], axis=1).min() < 0.04
        assert (await robot.data("view_height_map", size=0.4))["not_listed"] > 0


@pytest.mark.parametrize("read", ["view_camera_meta", *slow("view_height_map")])
async def test_stop_overtakes_sixty_reads(twin_env, tmp_path, read):
    async with twin(twin_env, tmp_path) as robot:
        moving = asyncio.create_task(robot.result("move_to", **LONG_MOVE))
        await until(lambda: robot.episode.run.action_count > 3)
        reads = [asyncio.create_task(robot.data(read)) for _ in range(60)]
        stop, sent_at = asyncio.create_task(robot.data("stop")), robot.episode.run.action_count
        result = await moving
        assert result["stop_reason"] == "stopped" and result["steps_used"] - sent_at <= 2
        assert (await stop)["stopped"] and len(await asyncio.gather(*reads)) == 60


@pytest.mark.parametrize("seed", [0, *slow(1, 2, 3, 4)])
def test_random_calls_touch_nothing_forbidden_and_hide_no_contact(twin_env, tmp_path, seed):
    twin_env.call("test.begin", 1, 0, True)
    calls = [call for call, _ in random_calls(twin_env, tmp_path, seed, 25 if seed else 16)]
    assert [(call.tool, call.forbidden) for call in calls if call.forbidden] == []
    assert [(call.tool, call.contacts) for call in calls if call.unreported] == []
    assert any(call.contacts for call in calls) and any(not call.result for call in calls)
