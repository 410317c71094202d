"""The rules of scene resets and final verdicts, between an agent's client and an operator's."""

import asyncio
import contextlib
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from robots import dual_franka
from robots._shared.cell.robot_file import EXAMPLE
from robots.dual_franka.options import DualFrankaOptions
from rpent.episode.attempts import Session
from rpent.episode.episode import Episode
from rpent.episode.reset_tools import with_reset
from rpent.errors import BadInput, Fault, Refused
from rpent.records.exploration import Exploration
from rpent.records.run import Run
from tests.support.exploring import Explorer
from tests.support.processes import until
from tests.support.twin import LONG_MOVE, overseen, twin

NUDGE = {"arm": "left", "delta_xyz": [0, 0, 0.015]}
AGAIN = {"reason": "Once more."}
SPEC = dual_franka.get_env_spec()


@pytest.fixture
def session(twin_env, tmp_path):
    """One session on the twin, which stands in for hardware."""

    @contextlib.asynccontextmanager
    async def start(task_id=1, attempts=5, *, spec=SPEC, enabled=True):
        twin_env.call("test.begin", task_id, 0, False)
        address = str(twin_env.endpoint)
        options = DualFrankaOptions(task_id=task_id, robot_config=EXAMPLE, env_endpoint=address)
        exploration = Exploration.create(tmp_path / "run", options.tag(), {})
        place, folder = Session(exploration, 1, attempts), exploration.session_folder(1)
        episode = Episode(spec, options, folder, env=twin_env, session=place)
        package = SimpleNamespace(get_toolkit=lambda: with_reset(dual_franka.get_toolkit(), spec))
        async with overseen(episode, package) as robot:
            if enabled:
                await robot.tell("enable_motion")
            yield Explorer(**vars(robot))

    return start


async def assert_motion_is_off(robot, why="request_scene_reset"):
    with pytest.raises(BadInput if why else Fault, match=why):
        await robot.data("move_delta", **NUDGE)


async def test_only_an_exploration_has_resets_and_unasked_verdicts(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        assert "request_scene_reset" not in [t.name for t in await robot.client.mcp.list_tools()]
        with pytest.raises(BadInput, match="--explore"):
            await robot.data("request_scene_reset", **AGAIN)
        with pytest.raises(Refused, match="no exploration"):
            await robot.tell("end_exploration", verdict="success")


async def test_the_robot_resets_only_after_done_and_moves_only_after_a_reset(session, twin_env):
    async with session(task_id=0, attempts=2) as robot:
        await assert_motion_is_off(robot)
        rest = (await robot.data("view_env_state"))["state"]["left_arm"]["tcp_pose"]
        assert (await robot.reset_scene())["attempt"] == 1
        # Together they go past this task's cap on one call, which the reset is not held to.
        for _ in range(4):
            await robot.data("move_delta", **NUDGE)
        await robot.data("close_gripper", arm="left")

        drives = twin_env.call("test.drives")
        request_id = await robot.ask_for_reset()
        assert await robot.ask_for_reset() == request_id
        await assert_motion_is_off(robot)
        with pytest.raises(BadInput, match="takes done, abort"):
            await robot.tell("answer_request", request_id=request_id, answer="continue")
        assert twin_env.call("test.drives") == drives

        await robot.tell("answer_request", request_id=request_id, answer="done", note="All set")
        view = await robot.data("request_scene_reset", **AGAIN)
        result, left = view["log"]["result"], view["state"]["left_arm"]
        assert (result["attempt"], result["operator_notes"]) == (2, "All set")
        assert left["gripper_open"] and left["tcp_pose"][:3] == pytest.approx(rest[:3], abs=0.01)
        assert len(view["artifacts"]) == 4
        with pytest.raises(Refused, match=r"max_call_m is 0\.02"):
            await robot.data("move_delta", arm="left", delta_xyz=[0, 0, 0.05])
        with pytest.raises(Refused, match="had its 2 attempts"):
            await robot.ask_for_reset()
        assert (await robot.result("move_delta", **NUDGE))["reached"]
        kinds = [(e["kind"], e["attempt"]) for e in robot.operator_events()[-3:]]
        assert kinds == [("reset_requested", 1), ("reset_response", 1), ("reset_completed", 2)]


async def test_done_is_not_kept_while_the_robot_is_disabled_or_stopped(session, twin_env):
    async with session(enabled=False) as robot:
        with pytest.raises(Refused, match="/enable"):
            await robot.confirm_reset()
        await robot.tell("enable_motion")
        await robot.tell("stop")
        with pytest.raises(Refused, match="/clear"):
            await robot.confirm_reset()
        await robot.tell("clear_stop")
        await robot.confirm_reset()
        # A stop after the answer uses it up, so the operator is asked again.
        await robot.tell("stop")
        with pytest.raises(Refused, match="stopped"):
            await robot.data("request_scene_reset", **AGAIN)
        await robot.tell("clear_stop")
        await robot.ask_for_reset()
        assert twin_env.call("test.drives") == []


@pytest.mark.parametrize("silent", ["camera_age_s", "state_age_s"])
@pytest.mark.parametrize("when", ["before", "after"])
async def test_no_attempt_begins_unless_cameras_and_arms_report(session, twin_env, silent, when):
    def reset_then_fall_silent(context):
        ending = SPEC.reset_robot(context)
        twin_env.call("test.set", **{silent: 9.0})
        return ending

    spec = SPEC if when == "before" else replace(SPEC, reset_robot=reset_then_fall_silent)
    async with session(spec=spec) as robot:
        await robot.confirm_reset()
        twin_env.call("test.set", **{silent: 9.0 * (when == "before")})
        with pytest.raises((Refused, Fault), match=r"9\.00 s old"):
            await robot.data("request_scene_reset", **AGAIN)
        twin_env.call("test.set", **{silent: 0.0})
        await robot.tell("clear_stop")
        await assert_motion_is_off(robot, None if robot.episode.failure else "request_scene_reset")
        assert "reset_failed" in [event["kind"] for event in robot.operator_events()]
        assert Run(robot.episode.run.folder).attempts == []
        if when == "before":
            assert (await robot.reset_scene())["attempt"] == 1


async def test_a_reset_that_fails_on_the_way_leaves_motion_off(session, twin_env):
    async with session() as robot:
        await robot.reset_scene()
        await robot.data("move_delta", arm="left", delta_xyz=[0.1, 0, 0])
        twin_env.call("test.set", fails_after=len(twin_env.call("test.drives")) + 2)
        result = await robot.reset_scene()
        assert (result["reached"], result["stop_reason"]) == (False, "safety_stop")
        await robot.tell("clear_stop")
        await assert_motion_is_off(robot)
        with pytest.raises(Refused, match="confirmed reset"):
            await robot.tell("end_exploration", verdict="success")
        assert (await robot.reset_scene())["attempt"] == 2


async def test_success_needs_a_confirmed_reset_and_failure_does_not(session):
    async with session() as robot:
        with pytest.raises(Refused, match="confirmed reset"):
            await robot.judge("success")
        with pytest.raises(Refused, match="confirmed reset"):
            await robot.tell("end_exploration", verdict="success")
        await robot.confirm_reset()
        with pytest.raises(Refused, match="confirmed reset"):
            await robot.tell("end_exploration", verdict="success")
        assert (await robot.tell("end_exploration", verdict="failure"))["verdict"] == "failure"


@pytest.mark.parametrize("first", ["success", "failure", "abort"])
async def test_the_first_verdict_is_final_and_every_call_is_refused(session, first):
    async with session() as robot:
        await robot.reset_scene()
        waiting = asyncio.create_task(robot.data("request_operator_verdict", wait_s=200))
        request = (await robot.tell("view_status", wait_s=200))["request"]
        await robot.tell("end_exploration", verdict=first)
        with pytest.raises(Refused, match=f"ended the exploration with {first}"):
            await waiting
        for verdict in ("success", "failure", "abort"):
            with pytest.raises(Refused, match="is final"):
                await robot.tell("end_exploration", verdict=verdict)
            with pytest.raises(Refused, match="is final"):
                await robot.tell("answer_request", request_id=request["id"], answer=verdict)
        for tool in await robot.client.mcp.list_tools():
            with pytest.raises(Refused, match="ended the exploration"):
                await robot.data(tool.name)
        robot.episode.operator.abort_unattended()
    assert Run(robot.episode.run.folder).success == (first == "success")


async def test_a_verdict_ends_the_motion_and_is_recorded_on_a_fresh_observation(session, twin_env):
    async with session() as robot:
        await robot.reset_scene()
        twin_env.call("test.set", pace_s=0.1, drives=[])
        moving = asyncio.create_task(robot.data("move_to", **LONG_MOVE))
        await until(lambda: len(twin_env.call("test.drives")) >= 3)
        judging = asyncio.create_task(robot.tell("end_exploration", verdict="success", note="Ok"))
        await until(lambda: (mover := robot.episode.mover) is None or mover.stop_reason)
        begun = len(twin_env.call("test.drives"))
        view, _ = await asyncio.gather(moving, judging)
        assert len(twin_env.call("test.drives")) <= begun + 1
        assert view["log"]["result"]["stop_reason"] == "operator_verdict"
    run = Run(robot.episode.run.folder)
    evidence = json.loads((run.folder / "dual_franka_t1.json").read_text())["verdict_evidence"]
    assert (evidence["step"], evidence["notes"]) == (view["step"] + 1, "Ok")
    assert run.steps[evidence["step"]]["command"] is None
    assert list(evidence["images"].values()) == list(
        map(str, run.images(evidence["step"]).values())
    )
    assert len(evidence["images"]) == 4
