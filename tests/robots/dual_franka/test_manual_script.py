"""`run_manual_skill.sh` against `rpent serve`, with the product's own env process."""

import json
import os
import subprocess
import sys
from pathlib import Path

from robots._shared.cell.robot_file import EXAMPLE
from tests.support.processes import ROOT, environment, started, url_of


def script(*words):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [ROOT / "robots/dual_franka/run_manual_skill.sh", *words]
    return subprocess.run(
        command, capture_output=True, text=True, env=environment(PATH=path), timeout=300
    )


def test_it_lists_and_describes_primitives_with_no_server():
    assert "recover_joint_posture" in script("--list-primitives").stdout
    schema = json.loads(script("--schema", "move_delta").stdout)["inputSchema"]
    assert schema["required"] == ["arm", "delta_xyz"]
    assert script("--primitive").returncode == 2


def test_it_runs_a_primitive_under_the_limits_of_a_robot_file(tmp_path):
    cell = tmp_path / "my cell.yaml"
    cell.write_text(EXAMPLE.read_text().replace("safety:\n", "safety:\n  max_call_m: 0.01\n"))
    flags = ["--robot-config", cell, "--backend", "twin", "--output-dir", tmp_path / "run"]
    with started("serve", "--robot", "dual_franka", "--http", "0", *flags) as server:
        url_of(server)
        params = '{"arm": "right", "delta_xyz": [0, 0, %s]}'
        moved = script("--params", params % 0.01, "--primitive", "move_delta")
        assert json.loads(moved.stdout)["log"]["result"]["reached"]
        refused = script("--primitive", "move_delta", "--params", params % 0.015)
        assert (refused.returncode, "max_call_m is 0.01" in refused.stderr) == (2, True)
