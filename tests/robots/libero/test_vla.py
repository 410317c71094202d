"""LIBERO's VLA tools over MCP, with a scripted policy driving the real simulator."""

import asyncio
import contextlib

import numpy as np
import pytest

from robots import libero
from rpent.episode.episode import Episode
from rpent.errors import BadInput, Fault
from rpent.records.run import Run
from skills.models.contract import DUAL_FRANKA, LIBERO
from tests.support.libero import BASKET, DEMO, SAUCE, served
from tests.support.scripted_policy import scripted_policy

STILL = np.zeros((5, 7))


def chunk(z, grip):
    return np.tile([0, 0, z, 0, 0, 0, grip], (5, 1)).astype(np.float32)[None]


def with_policy(policy, **flags):
    return DEMO.model_copy(update={"vla_endpoint": policy.address, **flags})


@pytest.fixture
def driven(libero_env, policy, tmp_path):
    return lambda **flags: served(libero_env, tmp_path / "run", with_policy(policy, **flags))


async def test_a_pick_ends_when_the_hand_has_descended_gripped_and_risen(driven, policy):
    async with driven() as robot:
        where = (await robot.result("pick", point=SAUCE, lift=0.02))["grasp_xyz"]
        await robot.result("move_to", xyz=where, tol=0.003)
        await robot.result("release")
        await robot.result("move_to", xyz=np.add(where, [0, 0, 0.06]).tolist(), tol=0.003)
        policy.write(chunk(-1, -1), chunk(0, 1), chunk(0, 1), chunk(1, 1))
        result = await robot.result("pi0_pick", prompt="take the sauce", descent_thresh=0.03)
        assert result["success"] and result["holding"] and result["stop_reason"] == "reached"
        assert 0.05 <= result["peak_lift_m"] < 0.07 and result["diagnostics"]["unmet"] == []
        assert result["chunks_used"] == len(policy.seen()) <= 6
        # The other tools know that the hand is full.
        assert (await robot.data("place", point=BASKET, step=0))["terminated"]

    seen = policy.seen()[0]
    assert seen["task_descriptions"] == ["take the sauce"] and seen["extra_view_images"] is None
    assert {key: seen[key].shape[1:] for key in LIBERO.observation} == LIBERO.observation
    assert np.allclose(seen["states"][0, :3], np.add(where, [0, 0, 0.06]), atol=0.005)


@pytest.mark.parametrize("wait", [0, 2], ids=["still closing", "closed"])
async def test_an_empty_hand_is_never_a_success(driven, policy, wait):
    policy.write(chunk(-1, -1), *[chunk(0, 1)] * wait, chunk(1, 1))
    async with driven() as robot:
        loose = {"descent_thresh": 0, "lift_thresh": 0.01, "gripper_closed_thresh": 1}
        result = await robot.result("pi0_pick", prompt="air", max_chunks=4 + wait, **loose)
    assert (result["success"], result["stop_reason"]) == (False, "max_chunks")
    assert result["diagnostics"]["unmet"] == ["holding"]


async def test_pi0_doubled_succeeds_only_with_the_task(driven, policy):
    async with driven() as robot:
        await robot.result("pick", point=SAUCE, lift=0.15)
        policy.write(np.tile([0, 0, 0, 0, 0, 0, 1], (10, 1)))
        result = await robot.result("pi0_doubled", prompt="wait", max_chunks=2)
        assert not result["success"] and result["contact_skill_executed"] and result["holding"]
        assert result["steps_used"] == 10
        x, y, _ = (await robot.data("segment", point=BASKET, step=0))["world_xyz"]
        await robot.result("move_to", xyz=[x, y, 0.3])
        await robot.result("move_to", xyz=[x, y, 0.2])
        policy.write(chunk(0, -1))
        result = await robot.result("pi0_doubled", prompt="let go")
    assert result["success"] and result["stop_reason"] == "task_solved"


async def test_a_hand_that_keeps_pressing_is_stopped(driven, policy):
    policy.write(chunk(-1, 1))
    async with driven() as robot:
        await robot.result("move_to", xyz=[-0.25, 0.1, 0.03])
        result = await robot.result("pi0_doubled", prompt="press")
    assert result["stop_reason"] == "force_limit"


async def test_no_action_of_a_bad_chunk_runs_and_the_robot_goes_on(driven, policy):
    last_is_nan = STILL.copy()
    last_is_nan[4, 2] = np.nan
    cases = [
        (last_is_nan, "value 2 of action 4 is nan"),
        (STILL + np.inf, "not finite"),
        (np.zeros((1, 20, 20)), r"\(20, 20\), but libero takes \(T, 7\)"),
        (np.zeros((2, 5, 7)), "shape"),
        (np.zeros(7), "shape"),
        (np.zeros((0, 7)), "shape"),
        ([[0] * 7, [0] * 6], "not an array of numbers"),
        ({"actions": STILL}, "not an array of numbers"),
        ("raise", "CUDA out of memory"),
    ]
    async with driven() as robot:
        for reply, message in cases:
            policy.write(reply)
            with pytest.raises(Fault, match=message):
                await robot.result("pi0_pick", prompt="x")
        assert robot.episode.run.action_count == 0
        policy.write(STILL, last_is_nan)
        with pytest.raises(Fault, match=r"None of that chunk was run.*after 5 control steps"):
            await robot.result("pi0_pick", prompt="x")
        assert (await robot.result("set_gripper", gripper="open"))["reached"]
    run = Run(robot.episode.run.folder)
    assert run.error is None and len(run.all("model_fault")) == len(cases) + 1


async def test_a_late_reply_is_never_run(driven, policy):
    policy.write("hang", chunk(1, 1), STILL)
    async with driven(vla_timeout_s=0.3) as robot:
        with pytest.raises(Fault, match=r"did not answer vla\.predict within 0\.3 s"):
            await robot.result("pi0_pick", prompt="x")
        policy.release()
        robot.episode.options = with_policy(policy)
        await robot.result("pi0_doubled", prompt="x", max_chunks=1)
    assert np.array_equal(Run(robot.episode.run.folder).actions, STILL)


async def test_a_stop_does_not_wait_for_the_policy(driven, policy):
    policy.write(STILL, "hang", chunk(1, 1))
    async with driven() as robot:
        picking = asyncio.create_task(robot.result("pi0_pick", prompt="x"))
        while len(policy.seen()) < 2:
            await asyncio.sleep(0.01)
        await robot.data("stop")
        result = await picking
        policy.release()
    assert (result["stop_reason"], result["steps_used"]) == ("stopped", 5)


async def test_the_simulator_survives_the_models_crash(libero_env, tmp_path):
    with scripted_policy(tmp_path / "log") as doomed:
        doomed.write(STILL, "die")
        async with served(libero_env, tmp_path / "run", with_policy(doomed)) as robot:
            with pytest.raises(Fault, match=r"vla service.*recorded as step 1"):
                await robot.result("pi0_pick", prompt="x")
            assert doomed.service.process.wait() == 9
            await robot.result("pick", point=SAUCE)
            assert (await robot.data("place", point=BASKET, step=1))["terminated"]
    assert Run(tmp_path / "run").success


async def test_a_policy_forgets_when_its_prompt_changes_or_the_robot_was_moved(driven, policy):
    policy.write(STILL[:1], declares=LIBERO.declaration(stateful=True))
    async with driven() as robot:
        resets = []
        for prompt in ("a", "a", "b", None, "b"):
            if prompt:
                await robot.result("pi0_doubled", prompt=prompt, max_chunks=1)
            else:
                await robot.result("set_gripper", steps=1)
            resets.append(policy.rpc.call("test.resets"))
    assert resets == [1, 1, 2, 2, 3]


@pytest.mark.parametrize(
    ("declares", "message"),
    [
        (DUAL_FRANKA.declaration(), "embodiment is 'dual_franka', not 'libero'.*action_dim is 20"),
        (LIBERO.declaration(action_convention="joints"), "action_convention is 'joints'"),
        (LIBERO.declaration(observation={"states": [9]}), r"states is \[9\], not \[8\]"),
        ({"model": "sam3"}, "model is 'sam3'"),
    ],
)
def test_a_policy_that_does_not_fit_ends_the_run_before_any_motion(
    libero_env, policy, tmp_path, declares, message
):
    policy.write(STILL, declares=declares)
    spec, options = libero.get_env_spec(), with_policy(policy)
    with (
        Episode(spec, options, tmp_path, env=libero_env.rpc) as episode,
        pytest.raises(BadInput, match=message),
    ):
        episode.wait_ready()
    assert not Run(tmp_path).steps and not policy.seen()


async def test_the_tools_are_offered_only_with_a_vla(libero_env, driven, policy, tmp_path):
    policy.write(STILL)
    for serving, offered in [(driven(), True), (served(libero_env, tmp_path / "none"), False)]:
        async with serving as robot:
            names = [tool.name for tool in await robot.client.mcp.list_tools()]
            assert ("pi0_pick" in names) == offered
            assert ("A VLA is configured" in robot.client.mcp.instructions) == offered
            with contextlib.nullcontext() if offered else pytest.raises(BadInput, match="--vla-"):
                await robot.result("pi0_doubled", prompt="x", max_chunks=1)
