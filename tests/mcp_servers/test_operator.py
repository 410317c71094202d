"""The operator's server beside the agent's, over HTTP."""

import asyncio
import json
import os

import httpx2
import pytest

from mcp_servers.listener import Listener
from robots import libero
from rpent.api.client import RobotClient, connected
from rpent.episode.episode import Episode
from rpent.errors import BadInput, Fault, Refused
from rpent.records.run import Run
from rpent.rpc.directory import servers_dir
from tests.support.libero import DEMO
from tests.support.processes import until
from tests.support.twin import LONG_MOVE, attached_episode, overseen, twin

NUDGE = {"arm": "left", "delta_xyz": [0, 0, 0.01]}
FINISH = {"status": "success", "summary": "Done."}


async def test_the_operator_sees_the_request_and_the_waiting_agent_hears_the_answer(
    twin_env, tmp_path
):
    async with twin(twin_env, tmp_path) as robot:
        await robot.data("move_delta", **NUDGE)
        progress = []
        agent = RobotClient(robot.client.mcp, progress.append)
        asking = asyncio.create_task(
            agent.call("request_operator_verdict", {"question": "Up?", "wait_s": 200})
        )
        seen = await robot.operator.call("view_status", {"wait_s": 200})
        request = seen.data["request"]
        assert (request["question"], request["step"], len(seen.images)) == ("Up?", 2, 4)
        await until(lambda: any(request["id"] in message for message in progress))
        await robot.tell("answer_request", request_id=request["id"], answer="Success", note="Yes")
        heard = await asking
        assert (heard.data["verdict"], heard.data["notes"], len(heard.images)) == (
            "success",
            "Yes",
            1,
        )
        assert (await robot.data("finish", **FINISH))["success"]
        events = [(event["kind"], event["step"]) for event in robot.operator_events()]
        assert events == [("verdict_requested", 2), ("verdict", 2), ("finish", 2)]
    audit = json.loads((tmp_path / "dual_franka_t1_s0.json").read_text())
    assert (audit["success"], audit["operator_verdict"]) == (True, "success")


async def test_a_wait_resumes_after_still_waiting_and_after_a_cancelled_call(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        first = await robot.data("request_operator_verdict", wait_s=0.1)
        assert (first["status"], first["verdict"]) == ("still waiting", None)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(robot.data("request_operator_verdict", wait_s=200), 0.5)
        again = await robot.data("request_operator_verdict", wait_s=1)
        assert again == first
        await robot.tell("answer_request", request_id=first["request_id"], answer="failure")
        heard = await robot.data("request_operator_verdict", wait_s=0)
        assert (heard["request_id"], heard["verdict"]) == (first["request_id"], "failure")
        assert not (await robot.data("finish", **FINISH))["success"]
    assert not Run(tmp_path).success


async def test_finish_needs_a_verdict_that_no_motion_or_continue_has_cleared(twin_env, tmp_path):
    async def refused():
        with pytest.raises(Refused, match="request_operator_verdict"):
            await robot.data("finish", **FINISH)

    async with twin(twin_env, tmp_path) as robot:
        await refused()
        await robot.judge("success")
        await robot.data("close_gripper", arm="left")
        await refused()
        await robot.judge("success")
        await robot.judge("continue")
        await refused()
    assert not Run(tmp_path).success
    assert not list(tmp_path.glob("*_recipe.jsonl"))


async def test_a_refused_motion_leaves_the_verdict(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        await robot.judge("success")
        with pytest.raises(Refused):
            await robot.data("move_delta", arm="left", delta_xyz=[0, 0, -0.9])
        assert (await robot.data("finish", **FINISH))["success"]


async def test_an_answer_with_no_matching_request_is_refused_and_not_kept(twin_env, tmp_path):
    async def refused(request_id):
        with pytest.raises(Refused, match="not kept"):
            await robot.tell("answer_request", request_id=request_id, answer="success")

    async with twin(twin_env, tmp_path) as robot:
        await refused("r000000")
        old = await robot.ask()
        await robot.data("move_delta", **NUDGE)
        await refused(old)
        new = await robot.ask()
        await refused(old)
        with pytest.raises(BadInput, match="takes success, failure, continue, abort"):
            await robot.tell("answer_request", request_id=new, answer="done")
        assert (await robot.data("request_operator_verdict", wait_s=0))["verdict"] is None
        await robot.tell("answer_request", request_id=new, answer="failure")
        await refused(new)


async def test_a_stop_ends_a_motion_within_one_control_step_and_latches(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        twin_env.call("test.set", pace_s=0.1)
        moving = asyncio.create_task(robot.data("move_to", **LONG_MOVE))
        await until(lambda: len(twin_env.call("test.drives")) >= 3)
        await robot.tell("stop", reason="a hand is in the cell")
        begun = len(twin_env.call("test.drives"))
        view = await moving
        assert len(twin_env.call("test.drives")) <= begun + 1
        assert view["log"]["result"]["stop_reason"] == "operator_stop"
        assert "a hand is in the cell" in view["state"]["safety"]["stopped"]

        await robot.data("stop")
        with pytest.raises(Refused, match="a hand is in the cell"):
            await robot.data("move_delta", **NUDGE)
        with pytest.raises(Refused, match="a hand is in the cell"):
            twin_env.call("robot.tick", {})
        await robot.tell("clear_stop")
        assert (await robot.result("move_delta", **NUDGE))["reached"]


async def test_an_uncertain_motion_blocks_the_next_until_the_operator_clears_it(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        twin_env.call("test.set", fails_after=2)
        result = await robot.result("move_delta", arm="left", delta_xyz=[0.2, 0, 0])
        assert (result["stop_reason"], result["steps_used"]) == ("safety_stop", 3)
        assert 0.01 < result["moved_xyz"][0] < 0.08
        with pytest.raises(Refused, match=r"uncertain.*did not confirm"):
            await robot.data("move_delta", **NUDGE)
        await robot.tell("clear_stop")
        assert (await robot.result("move_delta", **NUDGE))["reached"]


async def test_a_stop_that_latches_between_two_steps_ends_the_motion_as_one(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        twin_env.call("test.set", hiccups_after=2)
        view = await robot.data("move_delta", arm="left", delta_xyz=[0.2, 0, 0])
        result = view["log"]["result"]
        assert (result["stop_reason"], result["steps_used"]) == ("safety_stop", 2)
        assert "base camera" in view["state"]["safety"]["stopped"]


async def test_abort_is_final_and_needs_no_camera(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        await robot.judge("success")
        twin_env.call("test.set", camera_age_s=9.0)
        assert (await robot.tell("abort"))["verdict"] == "abort"
        with pytest.raises(Refused, match="aborted"):
            await robot.tell("clear_stop")
        with pytest.raises(Refused, match="aborted"):
            await robot.data("move_delta", **NUDGE)
        assert not (await robot.data("finish", **FINISH))["success"]


async def test_hardware_is_not_moved_by_connecting_and_each_server_starts_disabled(
    twin_env, tmp_path
):
    async with twin(twin_env, tmp_path / "first", simulated=False) as robot:
        with pytest.raises(Refused, match="disabled until the operator"):
            await robot.data("move_delta", **NUDGE)
        assert twin_env.call("test.drives") == []
        await robot.tell("enable_motion")
        state = (await robot.data("move_delta", **NUDGE))["state"]
    drives = twin_env.call("test.drives")
    async with overseen(attached_episode(twin_env, tmp_path / "next", simulated=False)) as robot:
        assert (await robot.data("view_env_state"))["state"]["left_arm"] == state["left_arm"]
        assert not (await robot.tell("view_status"))["motion_enabled"]
    assert twin_env.call("test.drives") == drives


def test_an_env_server_that_might_reset_or_is_not_the_twin_is_refused(twin_env, tmp_path):
    twin_env.call("test.begin", 1, 0, False)
    with (
        attached_episode(twin_env, tmp_path / "a") as episode,
        pytest.raises(BadInput, match="'simulated': False"),
    ):
        episode.wait_ready()
    twin_env.call("test.undeclare")
    with (
        attached_episode(twin_env, tmp_path / "b", simulated=False) as episode,
        pytest.raises(Refused, match="explicit_reset_only"),
    ):
        episode.wait_ready()


async def test_the_agents_access_does_not_open_the_operators_server(twin_env, tmp_path):
    async with twin(twin_env, tmp_path / "run") as robot:
        await robot.judge("failure")
        token, url = robot.listener.operator_token, robot.url.replace("/mcp", "/operator/mcp")
        async with httpx2.AsyncClient(trust_env=False) as web:
            for headers in ({}, {"Authorization": f"Bearer {robot.listener.token}"}):
                assert (await web.post(url, headers=headers, json={})).status_code == 401
        robot.episode.memory_dir = servers_dir().parent
        with pytest.raises(Refused, match="tokens"):
            await robot.data("read_text_file", path=str(next(servers_dir().glob("*.json"))))
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(token.encode() in path.read_bytes() for path in files)


def test_the_two_tokens_must_differ(monkeypatch):
    monkeypatch.setenv("RPENT_TOKEN", "same")
    monkeypatch.setenv("RPENT_OPERATOR_TOKEN", "same")
    with pytest.raises(BadInput, match="must differ"):
        Listener("0")


def test_a_chosen_token_is_not_passed_on_to_child_processes(monkeypatch):
    monkeypatch.setenv("RPENT_OPERATOR_TOKEN", "chosen")
    assert Listener().operator_token == "chosen"
    assert "RPENT_OPERATOR_TOKEN" not in os.environ


async def test_from_elsewhere_the_operator_needs_the_token(twin_env, tmp_path, monkeypatch):
    async with twin(twin_env, tmp_path / "run") as robot:
        monkeypatch.setenv("RPENT_STATE_DIR", str(tmp_path / "another machine"))
        with pytest.raises(Fault, match="RPENT_OPERATOR_TOKEN"):
            async with connected(robot.url, operator=True):
                pass
        monkeypatch.setenv("RPENT_OPERATOR_TOKEN", robot.listener.operator_token)
        async with connected(robot.url, operator=True) as operator:
            assert (await operator.call("stop")).data["stopped"]


async def test_it_serves_a_robot_with_no_safety_layer_too(libero_env, tmp_path):
    libero_env.load()
    episode = Episode(libero.get_env_spec(), DEMO, tmp_path, env=libero_env.rpc)
    async with overseen(episode, libero) as robot:
        assert len((await robot.operator.call("view_status")).images) == 2
        await robot.tell("stop")
        with pytest.raises(Refused, match="Only the operator"):
            await robot.data("set_gripper", steps=1)
        await robot.tell("clear_stop")
        assert (await robot.result("set_gripper", steps=1))["steps_used"] == 1
        assert not (await robot.data("finish", **FINISH))["success"]
