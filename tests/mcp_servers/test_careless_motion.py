"""Side effects, false successes, stops and overlapping calls, on the real simulator."""

import asyncio
import json
import threading

import pytest
from fastmcp import Client
from pytest import approx

from mcp_servers.agent import agent_server
from robots import libero
from rpent.api.client import RobotClient
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import BadInput, Fault, Refused
from tests.support.careless import CRAWL, NEARBY, paused_at, strict_lines
from tests.support.libero import BASKET, DEMO, SAUCE, served
from tests.support.processes import until


async def test_what_was_not_asked_for_stays_as_it_is(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        held = await robot.data("pick", point=SAUCE, lift=0.15)
        x, y, z = held["state"]["robot0_eef_pos"]
        moved = (await robot.data("move_to", xyz=[x, y + 0.1, z]))["state"]
        assert moved["robot0_eef_quat"] == approx(held["state"]["robot0_eef_quat"], abs=0.03)
        turned = await robot.data("rotate_wrist", delta_yaw=1.57)
        assert turned["log"]["result"]["reached"]
        assert turned["state"]["robot0_eef_pos"] == approx(moved["robot0_eef_pos"], abs=0.005)
        await robot.data("rotate_pitch", delta_pitch=0.2)
        await robot.data("move_pose", xyz=[x, y, z])
        assert (await robot.result("set_gripper"))["holding"]


async def test_a_failure_does_not_look_like_success(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        air = await robot.result("set_gripper", gripper="close")
        assert (air["reached"], air["holding"], air["stop_reason"]) == (False, False, "empty_grasp")
        short = await robot.result("move_to", xyz=[0, 0, 0.4], max_steps=2)
        assert (short["reached"], short["stop_reason"]) == (False, "max_steps")
        await robot.data("move_to", xyz=[-0.25, 0.2, 0.1])
        blocked = await robot.result("move_to", xyz=[-0.25, 0.2, 0], tol=0.001)
        assert not blocked["reached"] and blocked["contact"]
        assert blocked["stop_reason"] in ("stalled", "force_limit")

        assert not (await robot.data("finish", status="success", summary="Done!"))["success"]
        with pytest.raises(Refused, match="motion is locked"):
            await robot.data("move_to", xyz=NEARBY)
        with pytest.raises(Refused, match="already called"):
            await robot.data("finish", status="failure", summary="")
    audit = json.loads((tmp_path / f"{DEMO.tag()}.json").read_text())
    assert audit["claim"] == {"status": "success", "summary": "Done!"}
    assert audit["success"] is audit["libero_terminated"] is False
    assert not list(tmp_path.glob("*recipe*"))


async def test_the_simulator_decides_that_it_is_solved(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        await robot.data("pick", point=SAUCE)
        assert (await robot.data("place", point=BASKET, step=0))["terminated"]
        with pytest.raises(Refused, match="solved"):
            await robot.data("move_to", xyz=NEARBY)
        assert (await robot.data("finish", status="failure", summary="Unsure."))["success"]
    recipe = strict_lines(tmp_path / f"{DEMO.tag()}_recipe.jsonl")
    assert [line["action"] for line in recipe] == ["pick", "place"]


async def test_the_episode_ends_with_its_last_control_step(libero_env, tmp_path):
    options = DEMO.model_copy(update={"max_episode_steps": 6})
    async with served(libero_env, tmp_path, options) as robot:
        data = await robot.data("move_to", **CRAWL)
        result = data["log"]["result"]
        assert data["truncated"] and not result["reached"]
        assert (result["stop_reason"], result["steps_used"]) == ("out_of_steps", 6)
        with pytest.raises(Refused, match="all its control steps"):
            await robot.data("release")


async def test_reads_and_stop_pass_a_motion_and_a_second_motion_does_not(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        await robot.client.call("view_env_state")
        with paused_at(robot.episode, 5) as (arrived, _):
            motion = asyncio.create_task(robot.result("move_to", **CRAWL))
            await until(arrived.is_set)
            with pytest.raises(Refused, match="Another motion is running"):
                await robot.data("release")
            with pytest.raises(Refused, match="A motion is running"):
                await robot.data("finish", status="stuck", summary="")
            seen = await robot.client.call("view_env_state")
            assert (seen.data["stale"], seen.data["step"], len(seen.images)) == (True, 0, 2)
            assert (await robot.data("segment", point=SAUCE))["found"]
            stop = asyncio.create_task(robot.data("stop"))
            await until(lambda: robot.episode.mover.stop_reason)
        result = await motion
        assert await stop == {"stopped": True}
        assert (result["stop_reason"], result["steps_used"]) == ("stopped", 5)
        assert not result["reached"]
        assert await robot.data("stop") == {"stopped": False}
        assert (await robot.result("move_to", xyz=NEARBY))["reached"]


@pytest.mark.parametrize(
    ("how", "call"),
    [
        ("cancelled", ("move_to", CRAWL)),
        ("cancelled", ("pick", {"point": SAUCE})),
        ("timed out", ("move_to", CRAWL)),
    ],
)
async def test_a_motion_ends_within_a_control_step_of_its_call(libero_env, tmp_path, how, call):
    async with served(libero_env, tmp_path) as robot:
        await robot.data("segment", point=SAUCE)
        with paused_at(robot.episode, 5) as (arrived, _):
            timeout = 3 if how == "timed out" else None
            motion = asyncio.create_task(robot.client.mcp.call_tool_mcp(*call, timeout=timeout))
            await until(arrived.is_set)
            if how == "cancelled":
                motion.cancel()
            await until(lambda: robot.episode.mover.stop_reason)
        await asyncio.gather(motion, return_exceptions=True)
        await until(lambda: robot.episode.mover is None)
        result = (await robot.data("view_env_state"))["log"]["result"]
        assert (result["stop_reason"], result["reached"]) == ("cancelled", False)
        assert result["steps_used"] == len(libero_env.rpc.call("robot.actions")) == 5


async def test_a_long_motion_reports_progress(libero_env, tmp_path):
    messages = []
    async with served(libero_env, tmp_path) as robot:
        await robot.data("view_env_state")
        client = RobotClient(robot.client.mcp, messages.append)
        with paused_at(robot.episode, 2):
            motion = asyncio.create_task(client.call("move_to", {"xyz": NEARBY}, images=False))
            await until(lambda: len(messages) >= 2)
        await motion
    assert all(message.startswith("move_to") for message in messages)


class LateEnv:
    """An env client that answers nothing until it is let go, as during a slow start."""

    def __init__(self, rpc):
        self.rpc, self.go = rpc, threading.Event()

    def call(self, *args, **kwargs):
        self.go.wait(120)
        return self.rpc.call(*args, **kwargs)


async def test_a_motion_stopped_while_the_robot_starts_never_runs(libero_env, tmp_path):
    libero_env.load()
    env, waiting = LateEnv(libero_env.rpc), []
    with Episode(libero.get_env_spec(), DEMO, tmp_path, env=env) as episode:
        async with Client(agent_server(Gate(episode, libero.get_toolkit()), "")) as mcp:
            robot = RobotClient(mcp, waiting.append)
            motion = asyncio.create_task(robot.call("move_to", {"xyz": NEARBY}))
            await until(lambda: "move_to: starting the robot" in waiting)
            stopped = await robot.call("stop")
            env.go.set()
            with pytest.raises(BadInput, match="stopped before the robot had started"):
                await motion
            assert stopped.data == {"stopped": True}
            assert (await robot.call("view_env_state", images=False)).data["step"] == 0
    assert libero_env.rpc.call("robot.actions") == []


async def test_an_env_lost_while_rendering_leaves_a_stale_view(libero_env, tmp_path):
    def lost(cameras):
        raise Fault("The env service is gone.")

    async with served(libero_env, tmp_path) as robot:
        await robot.data("view_scene")
        robot.episode.robot.capture = lost
        with pytest.raises(Fault, match="env service"):
            await robot.client.call("move_to", {"xyz": NEARBY})
        seen = await robot.client.call("view_env_state")
        assert (seen.data["step"], seen.data["stale"], seen.images) == (1, True, [])
