"""`rpent model console` as a person uses it, with a scripted policy."""

import json

import numpy as np
import pytest

from rpent.records.run import Run
from rpent_apps.cli import main
from tests.support.libero import DEMO_FLAGS
from tests.support.processes import started


def typing(process):
    def type_line(line, until):
        process.stdin.write(f"{line}\n")
        process.stdin.flush()
        shown = ""
        for text in process.stderr:
            shown += text
            if until in text:
                return shown
        raise AssertionError(shown)

    return type_line


def test_a_libero_policy_is_tried_and_every_prediction_is_saved(libero_env, policy, tmp_path):
    down = np.tile([0, 0, -0.5, 0, 0, 0, -1], (5, 1))
    policy.write(down, down, down, down, down * np.nan, down[:4])
    flags = [*libero_env.load(), "--vla-endpoint", policy.address, "--output-dir", tmp_path]
    flags += ["--expected-action-steps", 5]
    with started("model", "console", *flags, SAM3_CHECKPOINT_PATH="/nowhere") as process:
        type_line = typing(process)
        assert "5 actions" in type_line("infer", "last") and not Run(tmp_path).actions
        type_line("prompt go Down", "The policy is told: go Down")
        type_line("step", "5 control steps")
        type_line("run 2", "10 control steps")
        type_line("step", "not finite")
        type_line("step", "takes (5, 7)")
        type_line("run 21", "From 1 to 20")
        type_line("run", "Write: run N")
        type_line("inefr", "Did you mean 'infer'")
        type_line("reset", "reached")
        process.stdin.write("quit\n")
        process.communicate()
    assert process.returncode == 0

    steps = Run(tmp_path).steps
    first, low, last = (steps[n]["state"]["robot0_eef_pos"] for n in (0, 2, -1))
    assert low[2] < first[2] - 0.05 and np.allclose(first, last, atol=0.015)
    notes = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("predictions/*.json"))]
    assert [note["control_step"] for note in notes] == [0, 0, 5, 10, 15, 15]
    assert [note["instruction"] for note in notes[:2]] == [Run(tmp_path).task_language, "go Down"]
    saved = np.load(tmp_path / "predictions" / "0004.npz")
    assert np.isnan(saved["actions"]).all()
    assert np.array_equal(saved["main_images"], policy.seen()[4]["main_images"][0])


def test_nothing_moves_after_an_uncertain_result(twin_env, policy, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    flags = ["--robot", "dual_franka", "--task-id", 1, "--env-endpoint", twin_env.endpoint]
    flags += ["--vla-endpoint", policy.address, "--instruction", "clear it"]
    token = {"RPENT_SERVICE_TOKEN": twin_env._token}
    policy.write(np.zeros((10, 20)))
    with started("model", "console", *flags, "--output-dir", tmp_path, **token) as process:
        type_line = typing(process)
        type_line("infer", "takes (20, 20)")
        states = policy.seen()[0]["states"][0]
        policy.write(np.tile([*states[2:11], 0, *states[11:], 0], (20, 1)))
        type_line("/stop", "STOPPED")
        type_line("step", "Only the operator can clear it")
        type_line("/clear", "Motion is enabled")
        twin_env.call("test.set", fails_after=2)
        type_line("run 3", "nothing more will move")
        type_line("/clear", "Motion is enabled")
        type_line("step", "Motion is off")
        type_line("reset", "Motion is off")
        type_line("infer", "20 actions")
        process.stdin.write("quit\n")
        process.communicate()
    assert (process.returncode, len(twin_env.call("test.drives"))) == (3, 3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (DEMO_FLAGS, "--vla-endpoint or --vla-model-path"),
        (["--robot", "dual_franka", "--vla-model-path", "owner/name"], "Give --instruction"),
        ([*DEMO_FLAGS, "--expected-action-steps", "0"], ">= 1"),
        ([], "Give --robot"),
    ],
)
def test_bad_flags_are_refused_before_anything_starts(tmp_path, capsys, flags, message):
    assert main(["model", "console", *flags, "--output-dir", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()
