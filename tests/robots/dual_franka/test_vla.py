"""The dual Franka's VLA tools on the twin, with a scripted policy."""

import asyncio
import itertools

import numpy as np
import pytest

from robots import dual_franka
from robots.dual_franka.options import DualFrankaOptions
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import Fault, Refused
from rpent.records.run import Run
from skills.models.contract import DUAL_FRANKA
from tests.support.twin import overseen, twin_episode

SENTENCE = " Hand it over,  please. "
RIGHT_Z, RIGHT_GRIP = 12, 19


@pytest.fixture
def driven(twin_env, policy, tmp_path):
    def begin(task_id=1):
        twin_env.call("test.begin", task_id, 0, True)
        policy.write("raise", declares=DUAL_FRANKA.declaration())
        flags = {"vla_endpoint": policy.address, "vla_instruction": SENTENCE}
        options = DualFrankaOptions(task_id=task_id, **flags)
        spec = dual_franka.get_env_spec()
        return overseen(Episode(spec, options, tmp_path / "run", env=twin_env))

    return begin


def staying(robot, count=20):
    """A chunk that keeps both hands where they are, worked out from what the agent is shown."""
    left, right = (robot.episode.state.arms[arm].pose for arm in ("left", "right"))
    action = [*left.position - [0.01, 0.69, 0], *left.rotation.T[:2].ravel(), 0]
    action += [*right.position, *right.rotation.T[:2].ravel(), 0]
    return np.tile(action, (count, 1))


def rising(robot, metres, count=20):
    chunk = staying(robot, count)
    chunk[:, RIGHT_Z] += np.linspace(0, metres, count + 1)[1:]
    return chunk


def demonstration(env, folder):
    """The native actions of the three stages, as the geometric tools carry a piece."""
    with twin_episode(env, folder) as episode:
        gate, marks = Gate(episode, dual_franka.get_toolkit()), [0]
        seen = gate.call("view_height_map", {"size": 2}).data["objects"]
        basket, *pieces = sorted(seen, key=lambda thing: -thing["size"][1])
        stages = [
            [("pick", {"arm": "right", "point": pieces[1]["point"], "lift": 0.17})],
            [("handoff", {}), ("open_gripper", {"arm": "right"})],
            [
                ("place", {"arm": "left", "point": basket["point"], "step": 0}),
                ("move_delta", {"arm": "left", "delta_xyz": [0, 0, 0.06]}),
            ],
        ]
        for stage in stages:
            for call in stage:
                gate.call(*call)
            marks.append(episode.run.action_count)
    actions = np.array(Run(folder).actions)[:, :20]
    return [actions[start:end] for start, end in itertools.pairwise(marks)]


def in_chunks(actions):
    """It then stays where it has ended."""
    return [*np.split(actions, range(40, len(actions), 40)), np.tile(actions[-1], (20, 1))]


async def test_the_three_stages_carry_a_piece_to_the_basket(twin_env, driven, policy, tmp_path):
    grasp, handoff, place = demonstration(twin_env, tmp_path / "shown")
    async with driven() as robot:
        policy.write(*in_chunks(grasp))
        start = staying(robot)[0]
        result = await robot.result("vla_right_grasp", prompt="the green cup")
        assert result["reached"] and result["holding"]
        rise = robot.episode.state.arms["right"].pose.position[2] - grasp[:, RIGHT_Z].min()
        assert 0.15 <= rise < 0.175
        seen = policy.seen()
        assert {tuple(each["task_descriptions"]) for each in seen} == {(SENTENCE,)}
        assert {k: seen[0][k].shape[1:] for k in DUAL_FRANKA.observation} == DUAL_FRANKA.observation
        assert np.allclose(seen[0]["states"][0], [0.08, 0.08, *start[:9], *start[10:19]], atol=1e-3)
        with pytest.raises(Refused, match="already holds"):
            await robot.result("vla_right_grasp")

        policy.write(*in_chunks(handoff))
        result = await robot.result("vla_handoff")
        assert result["reached"] and result["holding"]
        grips = np.array(Run(robot.episode.run.folder).actions)[::-1, RIGHT_GRIP]
        # 1.5 s are 15 control steps, and then the left fingers are felt for up to 0.6 s.
        assert 16 <= np.argmin(grips) <= 16 + 6

        unused = handoff[np.argmax(handoff[:, RIGHT_GRIP] > 0) + 16 :]
        policy.write(*in_chunks(np.concatenate([unused, place])))
        result = await robot.result("vla_left_place")
        assert result["reached"] and result["released"]
        assert 0.10 <= robot.episode.state.arms["left"].pose.position[2] - place[:, 2].min() < 0.125
    assert sum(piece["in_basket"] for piece in twin_env.call("truth.pieces").values()) == 1
    assert Run(tmp_path / "run").steps[1]["command"]["prompt"] == "the green cup"


async def test_a_stage_fails_if_its_hand_is_empty_or_its_condition_never_comes(driven, policy):
    async with driven() as robot:
        for tool in ("vla_handoff", "vla_left_place"):
            with pytest.raises(Refused, match="holds nothing"):
                await robot.result(tool)
        await robot.result("move_delta", arm="right", delta_xyz=[0, 0, -0.2])
        policy.write(rising(robot, 0.17, 10))
        result = await robot.result("vla_right_grasp", max_chunks=1)
        assert (result["reached"], result["stop_reason"]) == (False, "max_chunks")

        await robot.result("move_delta", arm="right", delta_xyz=[0, 0, -0.17])
        closing = rising(robot, 0.2)
        closing[:, RIGHT_GRIP] = -1
        policy.write(closing)
        result = await robot.result("vla_right_grasp")
        assert (result["reached"], result["stop_reason"]) == (False, "empty_grasp")


async def test_no_action_of_an_unsafe_chunk_reaches_the_arms(twin_env, driven, policy):
    async with driven() as robot:
        jump, flat, nan = staying(robot), staying(robot), staying(robot)
        jump[19, 0] += 0.2
        flat[3, 13:19] = 0
        nan[19, 19] = np.nan
        for chunk, message in [
            (jump, "Action 19.*left hand would jump 0.20 m"),
            (flat, "Action 3.*not two columns of a rotation"),
            (nan, "not finite"),
            (rising(robot, 0.6), "right hand would be .* outside its workspace"),
            (np.zeros((5, 7)), r"dual_franka takes \(T, 20\)"),
        ]:
            policy.write(chunk)
            with pytest.raises(Fault, match=message):
                await robot.result("vla_right_grasp")
        assert twin_env.call("test.drives") == []


async def test_a_fast_policy_is_slowed_and_its_grip_waits(twin_env, driven, policy):
    async with driven() as robot:
        chunk = rising(robot, -0.12, 2)
        chunk[1, RIGHT_GRIP] = -1
        policy.write(chunk)
        await robot.result("vla_right_grasp", max_chunks=1)
    actions = np.array(Run(robot.episode.run.folder).actions)
    assert np.abs(np.diff(actions[:, RIGHT_Z])).max() <= 0.025
    closed = actions[actions[:, RIGHT_GRIP] < 0]
    assert closed[0, RIGHT_Z] == pytest.approx(chunk[1, RIGHT_Z], abs=0.002)


async def test_a_calls_travel_is_capped_across_chunks(driven, policy):
    async with driven(task_id=0) as robot:
        policy.write(*np.split(rising(robot, 0.05), 4))
        with pytest.raises(Refused, match=r"max_call_m is 0\.02"):
            await robot.result("vla_right_grasp")


async def test_the_operator_stops_it_between_actions(twin_env, driven, policy):
    async with driven() as robot:
        policy.write(staying(robot, 2000))
        twin_env.call("test.set", pace_s=0.05)
        grasping = asyncio.create_task(robot.result("vla_right_grasp"))
        while not twin_env.call("test.drives"):
            await asyncio.sleep(0.01)
        await robot.tell("stop")
        driven_by_then = len(twin_env.call("test.drives"))
        result = await grasping
    assert (result["stop_reason"], result["chunks_used"]) == ("operator_stop", 1)
    assert len(twin_env.call("test.drives")) <= driven_by_then + 1


async def test_the_watchdog_is_fed_while_the_policy_thinks(driven, policy, monkeypatch):
    async with driven() as robot:
        beats, heartbeat = [], robot.episode.robot.heartbeat
        monkeypatch.setattr(robot.episode.robot, "heartbeat", lambda: beats.append(heartbeat()))
        policy.write(staying(robot, 1), "hang", staying(robot, 1))
        grasping = asyncio.create_task(robot.result("vla_right_grasp", max_chunks=2))
        while len(beats) < 3 or len(policy.seen()) < 2:
            await asyncio.sleep(0.01)
        policy.release()
        assert (await grasping)["steps_used"] == 2
