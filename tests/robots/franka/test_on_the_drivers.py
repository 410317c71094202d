"""The steps of docs/bring-up.md for one arm, by the real commands, against franky-sim."""

import json

import numpy as np
import pytest

from robots.franka.backends import BACKENDS
from robots.franka.env_server import Cell
from rpent.errors import BadInput
from tests.support.franky_cell import simulated_cell
from tests.support.processes import rpent, started, url_of

pytestmark = pytest.mark.slow


def test_from_the_doctor_to_the_first_move_with_a_robotiq(tmp_path):
    with simulated_cell(tmp_path, "franka") as cell:
        flags = ["--robot", "franka", "--robot-config", cell.robot_config]
        start = cell.sim.call("sim.truth")["franka"]["position"]
        cell.robotiq.activated = False
        done = rpent("doctor", *flags)
        assert done.returncode == 3 and "rpent franka home-grippers" in " ".join(
            done.stdout.split()
        )
        assert "is homed" in rpent("franka", "home-grippers", *flags[2:]).stdout
        done = rpent("doctor", *flags)
        assert done.returncode == 0 and "127.0.0.2, fr3" in done.stdout
        with started("serve", *flags, "--http", 0, "--output-dir", tmp_path / "run") as server:
            url_of(server)
            move = ["call", "move_delta", "--params", '{"delta_xyz": [0, 0, 0.01]}']
            assert "until the operator enables" in rpent(*move).stderr
            assert rpent("operator", "/enable").returncode == 0
            assert json.JSONDecoder().raw_decode(rpent(*move).stdout)[0]["log"]["result"]["reached"]
            server.terminate()
            server.wait()
        moved = cell.sim.call("sim.truth")["franka"]["position"] - start
    assert np.linalg.norm(moved - [0, 0, 0.01]) < 0.002


def test_the_arm_is_asked_which_model_it_is(tmp_path):
    with simulated_cell(tmp_path, "franka", with_robotiq=False) as cell:
        path = cell.robot_config
        cell.sim.call("sim.call_itself", "fer")
        with pytest.raises(BadInput, match=r"robot\.model is fr3, and .* says it is panda"):
            BACKENDS.open_rig("franky", path, None)

        path.write_text(path.read_text().replace("  model: fr3\n", ""))
        rig = BACKENDS.open_rig("franky", path, None)
        guard = Cell(rig, BACKENDS.read(path), 0).robot.guard
        guard.close()
        rig.close()
    assert guard.kinematics.ranges["franka"][5, 1] == 3.7525
