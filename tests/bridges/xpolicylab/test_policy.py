"""An exported policy in a process of its own, under a loop that follows XPolicyLab's."""

import base64
import contextlib
import json
import threading

import numpy as np
import pytest
import yaml

from robots._shared.simulation.graphics import select_backend
from robots.arx_x5.embodiment import HIGH, LOW
from robots.arx_x5.names import ARMS, CAMERAS
from robots.arx_x5.tasks import PICK
from rpent.errors import BadInput
from rpent.plant import Posture
from rpent.records.run import Run
from rpent.rpc.service import Service
from rpent_apps.cli import main
from tests.support.arx import lifting_calls
from tests.support.processes import wait_until
from tests.support.scripted_model import ScriptedModel, ScriptedReply, calls, images_in, text_in

KEYS = {f"{arm}_{part}_joint_state" for arm in ARMS for part in ("arm", "ee")}
FINISH = calls("finish", status="success", summary="Done.")
TASK_NAME = "hoist_the_cube"


class Evaluator:
    """The twin, seen and driven only through XPolicyLab's formats."""

    def __init__(self, policy, seed=0):
        select_backend()
        from robots.arx_x5.twin.plant import Twin

        self.policy, self.twin, self.actions = policy, Twin(PICK, seed), []
        self.pictures = self.twin.pictures(CAMERAS)
        # One reset is the env's, and the other deploy.py's.
        policy.call("reset")
        policy.call("reset")

    def poll(self):
        """Observe, ask for a chunk, and run it. Returns how many actions it had."""
        state = {}
        for arm, now in self.twin.read().items():
            state |= {f"{arm}_arm_joint_state": now.joints, f"{arm}_ee_joint_state": [now.grip]}
        self.pictures = self.pictures or self.twin.pictures(CAMERAS)
        vision = {f"cam_{name}": {"color": rgb} for name, rgb in self.pictures.items()}
        obs = {"instruction": self.twin.instruction(), "state": state, "vision": vision}
        self.policy.call("update_obs", obs)
        chunk = self.policy.call("get_action", timeout_s=120)
        for action in chunk:
            self.take(action)
        return len(chunk)

    def take(self, action):
        assert action.keys() == KEYS
        targets = {}
        for arm in ARMS:
            joints, (grip,) = action[f"{arm}_arm_joint_state"], action[f"{arm}_ee_joint_state"]
            assert np.allclose(joints, np.clip(joints, LOW, HIGH), rtol=0, atol=1e-6)
            assert 0 <= grip <= 1
            targets[arm] = Posture(joints.astype(float), float(grip))
        self.twin.drive(targets)
        self.pictures = None
        self.actions.append({key: value.tolist() for key, value in action.items()})

    def run(self, until):
        with contextlib.closing(self.twin):
            while not until():
                assert len(self.actions) < 600
                self.poll()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("policies")
    assert main(["export", "xpolicylab", "--name", "Ours", "--out", str(out), "--allow-dirty"]) == 0
    return out / "Ours"


@pytest.fixture
def serve(folder, tmp_path):
    with contextlib.ExitStack() as stack:

        def serve(*script, **settings):
            model = stack.enter_context(ScriptedModel(*script))
            settings = yaml.safe_load((folder / "deploy.yml").read_text()) | settings
            settings |= {"base_url": f"{model.url}/v1", "results_dir": str(tmp_path / "results")}
            flags = [str(folder), json.dumps(settings | {"task_name": TASK_NAME})]
            server = Service("policy", "tests.support.policy_server", flags, tmp_path / "log")
            stack.callback(server.stop)
            return model, server

        yield serve


def traces(tmp_path):
    return sorted(tmp_path.glob(f"results/{TASK_NAME}-*-*/episode_*"))


def test_three_episodes_one_lifted_one_slow_and_one_cut_off(serve, tmp_path):
    thought, far = threading.Event(), {"arm": "left", "xyz": [-0.2, -0.1, 0.95], "step_clip": 0.002}

    def lift():
        head = base64.b64decode(images_in(model.requests[-1])[0])
        return ScriptedReply("The red block.", lifting_calls(head))

    def think():
        thought.wait(120)
        return FINISH

    script = [calls("view_env_state"), lift, FINISH, think, calls("move_to", **far)]
    model, server = serve(*script, poll_seconds=0.3)
    policy = server.connect()

    first = Evaluator(policy)
    first.run(until=lambda: len(model.requests) == 3 and first.twin.solved())
    assert first.twin.objects()["red_block"][2] > 0.8

    second = Evaluator(policy, seed=1)
    while len(model.requests) < 4:
        assert second.poll() == 0
    assert [second.poll() for _ in range(3)] == [0, 0, 0]
    assert "The red block." not in text_in(model.requests[3])
    thought.set()
    second.run(until=lambda: len(second.actions) == 5)
    assert second.actions == [second.actions[0]] * 5

    third = Evaluator(policy, seed=2)
    third.run(until=lambda: len(third.actions) == 6)
    assert third.actions[0] != third.actions[-1]
    policy.call("reset")
    wait_until(lambda: Run(traces(tmp_path)[-1]).last("outcome"))

    lifted, slow, cut = map(Run, traces(tmp_path))
    assert lifted.steps[1]["result"]["holding"]
    assert not slow.actions
    assert len(cut.actions) == 5 and not cut.steps[1]["result"]["reached"]
    assert not any(TASK_NAME in text_in(request) for request in model.requests)


def test_the_arms_hold_when_time_is_up(serve, tmp_path):
    never = threading.Event()
    _, server = serve(lambda: never.wait(120) and FINISH, max_wall_seconds=2)
    episode = Evaluator(server.connect())
    episode.run(until=lambda: len(episode.actions) == 2)
    never.set()
    assert episode.actions[0] == episode.actions[1]
    wait_until(lambda: list(tmp_path.glob("results/*/episode_000/transcript_*.json")))
    assert "max_wall_seconds" in (tmp_path / "log").read_text()
    assert Run(traces(tmp_path)[0]).last("planner")["ending"] == "interrupted"


def test_a_refused_key_and_a_batch_are_errors(serve):
    policy = serve(401)[1].connect()
    with pytest.raises(BadInput, match="Call update_obs first"):
        policy.call("get_action")
    with pytest.raises(BadInput, match="eval_batch: false"):
        policy.call("update_obs_batch", [{}, {}])
    episode = Evaluator(policy)
    with pytest.raises(BadInput, match="key"):
        episode.run(until=lambda: False)
    assert not episode.actions
