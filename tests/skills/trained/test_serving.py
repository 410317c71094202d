"""`rpent model policy`, and the checks of `--skill` before anything starts."""

import json

import numpy as np
import onnx
import pytest

from bridges.planners.flags import PlannerFlags
from robots.dual_franka.options import DualFrankaOptions
from rpent.errors import BadInput
from rpent.registry import load_robot
from rpent.rl.description import METADATA_KEY
from rpent.rpc.service import attach
from rpent_apps.cli import main
from rpent_apps.evaluation.sweep.grid import Job
from rpent_apps.evaluation.sweep.settings import settings_of
from skills.models.contract import DUAL_FRANKA
from skills.models.policy import RpcPolicy
from tests.support.exported import REACH, write_policy
from tests.support.processes import ROOT, started
from tests.support.surface import loads

FRANKA = ["--robot", "dual_franka"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    path = write_policy(tmp_path_factory.mktemp("policy") / "policy.onnx", memory=True)
    with started("model", "policy", path) as server:
        yield f"http://127.0.0.1:{json.loads(server.stdout.readline())['port']}"


def test_a_recurrent_policy_remembers_each_row_until_it_is_reset(address):
    rpc, batch = attach("policy", address), {"obs": np.float32([[1, 2, 3], [0, 0, 1]])}
    rpc.call("vla.reset")
    rpc.call("vla.predict", batch)

    assert rpc.call("vla.predict", batch).tolist() == [[[2, 4, 6]], [[0, 0, 2]]]
    with pytest.raises(BadInput, match=r"batch was 2, not 1\. Call vla\.reset"):
        rpc.call("vla.predict", {"obs": np.ones((1, 3))})
    for bad in ({"obs": np.ones((2, 4))}, {"obs": np.full((2, 3), np.nan)}, {}, None):
        with pytest.raises(BadInput, match=r"needs obs: finite numbers, \(N, 3\)"):
            rpc.call("vla.predict", bad)
    rpc.call("vla.reset")
    assert rpc.call("vla.predict", {"obs": [[1, 2, 3]]}).tolist() == [[[1, 2, 3]]]


def test_it_is_not_taken_for_the_robots_vla(address):
    with pytest.raises(BadInput, match="its action_dim is 3, not 20"):
        RpcPolicy(attach("vla", address), DUAL_FRANKA)


def test_tools_lists_a_file_and_a_service(address, tmp_path, capsys):
    path = write_policy(tmp_path / "a=b.onnx", summary="Go there.")
    skills = ["--skill", f"near={path}", "--skill", f"far={address}"]

    assert main(["tools", *FRANKA, *skills]) == 0
    listed = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert (listed["near"], listed["far"]) == ("Go there.", "Run the task reach.")
    assert main(["tools", *FRANKA, *skills, "--schema", "far"]) == 0
    schema = json.loads(capsys.readouterr().out)["inputSchema"]
    assert schema["required"] == ["arm", "xyz"] and schema["properties"]["tol"]["default"] == 0.02


def test_a_skill_may_have_the_name_of_any_tool_that_is_newer_than_the_release(tmp_path):
    released = loads((ROOT / "tests/released.txt").read_text(encoding="utf-8"))
    toolkit, path = load_robot("dual_franka").get_toolkit(), write_policy(tmp_path / "a.onnx")
    newer = [tool.name for tool in toolkit if f"dual_franka {tool.name}" not in released]
    options = DualFrankaOptions(task_id=1, skill=[f"{name}={path}" for name in newer])

    offered = toolkit.for_run(options, ["siglip"])
    assert "find" in newer
    assert {offered.get(name).description.splitlines()[0] for name in newer} == {
        "Run the task reach."
    }


def term(name, size):
    return {"observations": {"policy": [{"name": name, "shape": [size]}]}}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"robot": "arx_x5"}, "trained for arx_x5, not dual_franka"),
        ({"robot": None}, "named no robot or no goal"),
        (term("hand_to_target", 4), "obs is (N, 3), but its description says (N, 4)"),
        (term("hand_to_target", 4) | {"weights": np.ones((4, 3))}, "hand_to_target is 3 numbers"),
        (term("cube_pose", 3), "observes cube_pose, which a tool cannot give it"),
        ({"weights": np.ones((3, 7))}, "actions is (N, 7), but its description says (N, 3)"),
        ({"action": {"kind": "torque", "size": 3}}, "Unknown kind of action 'torque'"),
        ({"action": {"kind": "push_step", "size": 3}}, "A push_step is 2 numbers, not 3"),
        ({"goal": REACH["goal"] | {"object_radius_m": [1, 2]}}, "if the action is push_step"),
        ({"control_period_s": 0}, "env.control_period_s: should be greater than 0"),
    ],
)
def test_a_policy_that_does_not_fit_starts_nothing(changes, complaint, tmp_path, capsys):
    path, folder = write_policy(tmp_path / "policy.onnx", **changes), tmp_path / "run"

    assert main(["serve", *FRANKA, f"--skill=go={path}", f"--output-dir={folder}"]) == 2
    assert complaint in capsys.readouterr().err and not folder.exists()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("serve --robot dual_franka --skill good.onnx", "should be NAME=FILE"),
        ("tools --robot dual_franka --skill Go!=good.onnx", "should be NAME=FILE"),
        ("serve --robot dual_franka --skill move_to=good.onnx", "already a tool named move_to"),
        ("serve --robot dual_franka --skill reset=good.onnx", "already a tool named reset"),
        ("serve --robot dual_franka --skill a=good.onnx --skill a=good.onnx", "tool named a."),
        ("serve --robot dual_franka --skill a=none.onnx", "none.onnx: No such file"),
        ("serve --robot dual_franka --skill a=text.onnx", "is not an ONNX model that runs"),
        ("serve --robot dual_franka --skill a=bare.onnx", "does not describe its inputs"),
        ("serve --robot dual_franka --skill a=newer.onnx", "format_version 2"),
        ("connect claude --robot dual_franka --skill a=bare.onnx", "does not describe its inputs"),
        ("tools --skill a=good.onnx", "--skill goes with --robot"),
        ("tools --robot libero --skill a=good.onnx", "libero robot runs no trained policy"),
        ("serve --robot libero --skill a=good.onnx", "libero robot runs no trained policy"),
        ("export xpolicylab --robot arx_x5 --skill=a=good.onnx", "runs no trained policy"),
    ],
)
def test_a_bad_flag_or_file_is_named(words, complaint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(write_policy(tmp_path / "good.onnx"))
    (tmp_path / "text.onnx").write_text("weights")
    for name, properties in {"bare": {}, "newer": {METADATA_KEY: '{"format_version": 2}'}}.items():
        onnx.helper.set_model_props(model, properties)
        onnx.save(model, f"{name}.onnx")

    assert main(words.split()) == 2
    assert complaint in capsys.readouterr().err


def test_connect_writes_the_file_by_its_whole_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_policy(tmp_path / "policy.onnx")

    assert main(["connect", "claude", *FRANKA, "--skill", "go=policy.onnx"]) == 0
    server = json.loads((tmp_path / ".mcp.json").read_text())["mcpServers"]["rpent"]
    assert f"--skill=go={path}" in server["args"]


def test_a_sweep_notices_a_policy_that_was_trained_again(tmp_path):
    def settings(weights):
        options = DualFrankaOptions(skill=[f"go={write_policy(tmp_path / 'policy.onnx', weights)}"])
        return settings_of(
            "dual_franka", [Job("a", None, 0, 0, options)], PlannerFlags(planner="api")
        )

    first = settings(np.eye(3))
    assert first.differences(settings(np.eye(3))) == []
    assert first.differences(settings(2 * np.eye(3))) == [f"{tmp_path}/policy.onnx has changed"]
