"""Policies as tools on the twin, over MCP. Their weights are chosen here, to behave or not."""

import asyncio
import hashlib

import numpy as np
import pytest

from robots import dual_franka
from robots.dual_franka.options import DualFrankaOptions
from rpent.episode.caller import Caller
from rpent.episode.context import Context
from rpent.episode.episode import Episode
from rpent.errors import Refused, RpentError
from rpent.records.run import Run
from skills.perception.tracking import RoundObject
from tests.support.exported import write_policy
from tests.support.processes import until
from tests.support.twin import overseen

TARGET = [0.5, -0.1, 0.3]
# It goes forward, and steers the fingers back behind the object's centre.
PUSH = {
    "weights": [[0, 0], [0, -70], [10, 0]],
    "observations": {
        "policy": [
            {"name": "push_hand_position", "shape": [2]},
            {"name": "object_radius", "shape": [1]},
        ]
    },
    "action": {"kind": "push_step", "size": 2, "scale": 0.02},
    "goal": {
        "low": [0.36, -0.38, 0.018],
        "high": [0.7, 0.38, 0.018],
        "tolerance_m": 0.02,
        "object_radius_m": [0.04, 0.09],
    },
}


@pytest.fixture
def skilled(twin_env, tmp_path):
    """The twin with the tool `go`."""

    def serve(task_id=1, **policy):
        path = write_policy(tmp_path / "policy.onnx", **policy)
        options = DualFrankaOptions(task_id=task_id, skill=[f"go={path}"])
        twin_env.call("test.begin", task_id, 0, True)
        spec = dual_franka.get_env_spec()
        return overseen(Episode(spec, options, tmp_path / "run", env=twin_env))

    return serve


def pixel_of(twin, point):
    return Context(twin.episode, Caller()).frame().project(np.array(point))[0].round().tolist()


async def test_either_arm_reaches_and_the_call_is_recorded(skilled, twin_env, tmp_path):
    async with skilled() as twin:
        for xyz, complaint in (([0.75, 0, 0.3], "outside what go was"), ([50, 0, 30], "metres")):
            with pytest.raises(Refused, match=complaint):
                await twin.data("go", arm="right", xyz=xyz)
        with pytest.raises(Refused, match=r"left arm, that is from \[0.31, 0.34, -0.1\]"):
            await twin.data("go", arm="left", xyz=[0.4, 0.3, 0.3])
        assert not twin_env.call("test.drives")
        data = await twin.data("go", arm="left", xyz=[0.5, 0.8, 0.3], tol=0.003)
        short = await twin.result("go", arm="right", xyz=TARGET, max_steps=2)

    result, run = data["log"]["result"], Run(tmp_path / "run")
    assert (result["reached"], result["stop_reason"]) == (True, "reached")
    assert np.allclose(data["state"]["left_arm"]["tcp_pose"][:3], [0.5, 0.8, 0.3], atol=0.003)
    digest = hashlib.sha256((tmp_path / "policy.onnx").read_bytes()).hexdigest()
    assert result["policy_sha256"] == digest
    assert (short["reached"], short["stop_reason"], short["steps_used"]) == (False, "max_steps", 2)
    assert [step["command"]["action"] for step in run.steps[1:]] == ["go", "go"]
    assert len(run.actions) == result["steps_used"] + 2


async def test_a_recurrent_policy_starts_each_call_afresh(skilled, twin_env):
    async with skilled(weights=0.03 * np.eye(3), memory=True) as twin:
        first_steps = []
        for _ in range(2):
            start = twin.episode.state.arms["right"].pose.position
            await twin.data("go", arm="right", xyz=np.add(start, [0, 0.1, 0]).tolist(), max_steps=4)
            path = np.array([drive["right"] for drive in twin_env.call("test.drives")[-4:]])
            first_steps.append(path[0, 1] - start[1])
            assert path[-1, 1] - path[-2, 1] > 2 * first_steps[-1]

    assert first_steps == pytest.approx([0.0024] * 2, abs=1e-5)


async def test_a_wild_policy_stays_inside_the_limits_and_the_operator_stops_it(skilled, twin_env):
    async with skilled(weights=-1e6 * np.eye(3)) as twin:
        start = twin.episode.state.arms["right"].pose.position
        call = twin.result("go", arm="right", xyz=[0.65, *start[1:]], max_steps=1000)
        running = asyncio.ensure_future(call)
        await until(lambda: running.done() or len(twin_env.call("test.drives")) > 15)
        await twin.tell("stop", reason="Enough.")
        result = await running
        with pytest.raises(Refused, match="Enough"):
            await twin.data("go", arm="right", xyz=TARGET)

    path = np.array([drive["right"] for drive in twin_env.call("test.drives")])
    assert not result["reached"] and "stop" in result["stop_reason"]
    assert path[:, 0].min() == pytest.approx(0.25)
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.025


@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        ({"task_id": 0}, "max_call_m is 0.02"),
        ({"control_period_s": 0.02}, "control step of 0.02 s, and this robot's is 0.1 s"),
        ({"weights": np.full((3, 3), np.nan)}, "not finite"),
    ],
)
async def test_nothing_moves_if_it_cannot_go_well(skilled, twin_env, policy, complaint):
    async with skilled(**policy) as twin:
        with pytest.raises(RpentError, match=complaint):
            await twin.data("go", arm="right", xyz=TARGET)
        assert twin.episode.failure is None

    assert not twin_env.call("test.drives")


async def test_a_file_that_was_replaced_is_not_run(skilled, twin_env, tmp_path):
    async with skilled() as twin:
        write_policy(tmp_path / "policy.onnx", -np.eye(3))
        with pytest.raises(RpentError, match="has changed"):
            await twin.data("go", arm="right", xyz=TARGET)

    assert not twin_env.call("test.drives")


async def test_a_push_follows_the_plate_by_depth(skilled, twin_env):
    xy = [0.65, -0.22]
    async with skilled(**PUSH) as twin:
        pieces = twin_env.call("truth.pieces")
        for name in ("cup", "spoon"):
            with pytest.raises(Refused, match="This skill pushes round ones"):
                await twin.data(
                    "go", arm="right", point=pixel_of(twin, pieces[name]["centre"]), xy=xy
                )
        assert not twin_env.call("test.drives")
        point = pixel_of(twin, pieces["plate"]["centre"])
        result = await twin.result("go", arm="right", point=point, xy=xy)

    plate = twin_env.call("truth.pieces")["plate"]["centre"][:2]
    assert (result["reached"], result["stop_reason"]) == (True, "reached")
    assert np.linalg.norm(np.subtract(plate, xy)) < 0.025
    assert np.allclose(result["object_xy"], plate, atol=0.005)


async def test_a_push_ends_when_no_camera_shows_the_object(skilled, twin_env, monkeypatch):
    monkeypatch.setattr(RoundObject, "follow", lambda self, frame: False)
    async with skilled(**PUSH) as twin:
        before = twin_env.call("truth.pieces")["plate"]["centre"]
        data = await twin.data("go", arm="right", point=pixel_of(twin, before), xy=[0.65, -0.22])

    assert data["log"]["result"]["stop_reason"] == "lost_object"
    assert data["state"]["right_arm"]["tcp_pose"][2] > 0.08
    assert np.allclose(twin_env.call("truth.pieces")["plate"]["centre"], before, atol=0.001)
