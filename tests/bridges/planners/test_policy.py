"""`--planner policy` on LIBERO, against a loop written from openpi's protocol."""

import json
import subprocess
import sys

import numpy as np
import pytest

from rpent.records.run import Run
from rpent_apps.cli import main
from rpent_apps.evaluation.sweep.folder import Sweep
from tests.support.processes import ROOT

TASK = ["--robot", "libero", "--suite", "libero_object", "--task", "3", "--seed", "12"]


def chunks(actions):
    """Of ten actions each, whose last five must not be run."""
    fives = np.reshape([*actions, *[actions[-1]] * (-len(actions) % 5)], (-1, 5, 7))
    return [np.concatenate([five, np.ones((5, 7))]) for five in fives]


def test_it_gives_the_observations_actions_and_outcome_of_openpis_loop(policy, tmp_path):
    source = ["--planner", "flash", "--settling-steps", "10", "--output-dir", f"{tmp_path}/source"]
    assert main(["run", *TASK, *source]) == 0
    script = chunks(Run(tmp_path / "source").actions)

    policy.write(*script)
    command = [sys.executable, "-m", "tests.support.openpi_protocol", "libero_object", "3", "12"]
    done = subprocess.run([*command, policy.address], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    stock, theirs = json.loads(done.stdout.splitlines()[-1]), policy.seen()

    policy.write(*script)
    flags = ["--planner", "policy", "--vla-endpoint", policy.address]
    assert main(["run", *TASK, *flags, "--output-dir", str(tmp_path / "run")]) == 0
    run, ours = Run(tmp_path / "run"), policy.seen()
    assert stock["solved"] and np.array(run.actions) == pytest.approx(np.array(stock["actions"]))
    for mine, stocks in zip(ours, theirs, strict=True):
        assert mine["task_descriptions"] == stocks["task_descriptions"]
        assert mine["states"] == pytest.approx(stocks["states"], abs=1e-6)
        for camera in ("main_images", "wrist_images"):
            assert np.array_equal(mine[camera], stocks[camera])
    assert main(["verify", str(run.folder)]) == 0


def test_a_sweep_has_each_suites_limit_and_wording_and_no_force_stop(policy, tmp_path):
    policy.write(np.tile([0, 0, -1.0, 0, 0, 0, -1], (300, 1)))
    grid = ["--suites", "libero_spatial,libero_goal", "--tasks", "2", "--seeds", "10"]
    flags = ["--planner", "policy", "--vla-endpoint", policy.address, "--vla-chunk-actions", "300"]
    assert main(["eval", "--robot", "libero", *grid, *flags, "--output-dir", str(tmp_path)]) == 0
    sweep = Sweep(tmp_path)
    endings = [(result.ending, result.steps) for result in sweep.results.values()]
    assert endings == [("out_of_steps", 220), ("out_of_steps", 300)]
    assert policy.seen()[1]["task_descriptions"] == ["put the wine bottle on top of the cabinet"]
    recorded = {"settling_steps": 10, "vla_image_size": 224, "vla_force_stop": "off"}
    assert sweep.settings.options.items() >= recorded.items()
    assert main(["verify", str(tmp_path), "--sample", "1"]) == 0


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(TASK, "needs a VLA"), (["--robot", "dual_franka"], "has no policy that runs a whole")],
)
def test_with_no_policy_nothing_starts(words, complaint, capsys):
    assert main(["run", *words, "--planner", "policy"]) == 2
    assert complaint in capsys.readouterr().err
