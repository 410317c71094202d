"""Looking, keeping watch and steering, through the operator's server."""

import asyncio
import contextlib
import json

import pytest

from robots import dual_franka, libero
from robots.dual_franka.options import DualFrankaOptions
from rpent.api.client import connected
from rpent.episode.episode import Episode
from rpent.errors import BadInput, Refused
from rpent.records.run import Run
from tests.support.libero import DEMO
from tests.support.processes import until
from tests.support.twin import LONG_MOVE, overseen, twin, twin_episode

NUDGE = {"arm": "left", "delta_xyz": [0, 0, 0.01]}


async def cameras(robot, **arguments):
    reply = await robot.operator.call("view_cameras", arguments)
    return dict(zip(reply.data["cameras"], reply.images, strict=True))


@contextlib.asynccontextmanager
async def keeping_watch(robot):
    operator = robot.episode.operator
    before = operator._attendants
    async with connected(robot.url, operator=True) as client:
        watch = asyncio.create_task(client.call("keep_watch"))
        await until(lambda: operator._attendants > before)
        yield
        watch.cancel()
    await until(lambda: operator._attendants == before)


def record_of(folder):
    """Every file, and every line of the logs less its times."""
    run, timed = Run(folder), ("time", "elapsed_s", "env_pid")
    lines = [{k: v for k, v in line.items() if k not in timed} for line in run.steps + run.events]
    frames = {path.name: path.read_bytes() for path in folder.glob("frames/*.jpg")}
    return sorted(path.name for path in folder.rglob("*")), frames, lines, run.actions


@pytest.mark.parametrize("name", ["libero", "dual_franka"])
async def test_watching_changes_neither_the_actions_nor_the_records(name, request, tmp_path):
    env = request.getfixturevalue("libero_env" if name == "libero" else "twin_env")

    def begin(folder):
        if name == "dual_franka":
            return overseen(twin_episode(env, folder))
        env.load()
        return overseen(Episode(libero.get_env_spec(), DEMO, folder, env=env.rpc), libero)

    seen = set()
    for folder, watched in [(tmp_path / "alone", False), (tmp_path / "watched", True)]:
        async with begin(folder) as robot:
            arm = next(iter(robot.episode.info.arms))
            x, y, z = robot.episode.state.arms[arm].pose.position.tolist()
            move = {"xyz": [x, y, z - 0.03]} | ({} if name == "libero" else {"arm": arm})
            moving = asyncio.create_task(robot.result("move_to", **move))
            while watched and not moving.done():
                seen |= {next(iter((await cameras(robot)).values()))}
            assert (await moving)["reached"]
    assert len(seen) > 1
    assert record_of(tmp_path / "watched") == record_of(tmp_path / "alone")


async def test_real_arms_are_not_filmed_in_motion_and_a_dead_camera_latches_nothing(
    twin_env, tmp_path
):
    async with twin(twin_env, tmp_path, simulated=False) as robot:
        twin_env.call("test.set", camera_age_s=9.0)
        assert set(robot.episode.info.cameras) - (await cameras(robot)).keys() == {"base"}
        assert (await robot.tell("enable_motion"))["stopped"] is None
        twin_env.call("test.set", camera_age_s=0.0, pace_s=0.2)
        moving = asyncio.create_task(robot.result("move_to", **LONG_MOVE))
        await until(lambda: twin_env.call("test.drives"))
        assert (await cameras(robot), len(await cameras(robot, step=0))) == ({}, 4)
        await robot.tell("stop")
        await moving
        with pytest.raises(BadInput, match="There is no step 7"):
            await cameras(robot, step=7)


async def test_the_last_watcher_to_leave_stops_the_robot_and_aborts_nothing(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        operator = robot.episode.operator
        async with keeping_watch(robot):
            async with keeping_watch(robot):
                pass
            assert (await robot.result("move_delta", **NUDGE))["reached"]
        await until(lambda: operator.stopped)
        await robot.tell("clear_stop")
        assert (await robot.result("move_delta", **NUDGE))["reached"]
        async with keeping_watch(robot):
            await asyncio.to_thread(robot.episode.close)
        await until(lambda: operator.stopped)
    assert Run(tmp_path).events[-1]["event"] == "outcome"


@pytest.mark.parametrize("tool", ["keep_watch", "attend"])
async def test_a_watcher_with_no_heartbeat_stops_the_robot_until_it_is_back(
    twin_env, tmp_path, tool
):
    async with twin(twin_env, tmp_path) as robot:
        operator = robot.episode.operator
        assert not (await robot.tell("heartbeat", watch_id="mine"))["watching"]
        watch = asyncio.create_task(robot.tell(tool, watch_id="mine", timeout_s=0.5))
        assert "heartbeat" in await until(lambda: operator.stopped)
        assert not (operator.attended or operator.aborted)
        while not operator.attended:
            assert (await robot.tell("heartbeat", watch_id="mine"))["watching"]
        watch.cancel()


async def test_a_note_comes_once_and_only_a_standing_success_outlasts_a_crash(twin_env, tmp_path):
    async def answer(word, note=""):
        await robot.tell("answer_request", request_id=await robot.ask(), answer=word, note=note)

    async with twin(twin_env, tmp_path) as robot:
        await answer("success", "Good.")
        heard = await robot.data("request_operator_verdict", wait_s=0)
        assert heard["notes"] == "Good." and "operator_answers" not in heard
        assert Run(tmp_path).success
        assert "operator_answers" not in await robot.data("move_delta", **NUDGE)
        assert not Run(tmp_path).success

        await answer("failure", "It fell.")
        with pytest.raises(BadInput):
            await robot.data("move_delta", arm="third")
        assert (await robot.data("view_env_state"))["operator_answers"][0]["notes"] == "It fell."
        await robot.data("request_operator_verdict", wait_s=0)
        await answer("success")
        await robot.tell("abort")
        assert not Run(tmp_path).success
    assert [note["delivered"] for note in Run(tmp_path).all("note")] == [False, True] * 2


async def test_an_outside_agent_gets_each_message_once_and_a_plan_gets_none(twin_env, tmp_path):
    async with twin(twin_env, tmp_path / "served") as robot:
        for text in ("Slower.", "左手"):
            assert (await robot.tell("steer", text=text))["steerable"]
        assert (await robot.data("view_env_state"))["operator_message"] == "Slower.\n左手"
        assert "operator_message" not in await robot.data("view_env_state")
        assert "左手" in json.dumps(robot.operator_events(), ensure_ascii=False)
    spec, options = dual_franka.get_env_spec(), DualFrankaOptions(task_id=1)
    planned = Episode(spec, options, tmp_path / "planned", planner="replay", env=twin_env)
    async with overseen(planned) as robot:
        with pytest.raises(Refused, match="No agent is listening"):
            await robot.tell("steer", text="Slower.")
