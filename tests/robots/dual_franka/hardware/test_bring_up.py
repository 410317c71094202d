"""The steps of docs/bring-up.md, by the real commands, against franky-sim."""

import json

import numpy as np
import pytest
import yaml

from tests.support.franky_cell import simulated_cell
from tests.support.processes import rpent, started, url_of


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    with simulated_cell(tmp_path_factory.mktemp("cell")) as cell:
        yield cell


def doctor(path):
    done = rpent("doctor", "--robot", "dual_franka", "--robot-config", path)
    lines = [
        line.split("  ", 1)[1] for line in done.stdout.partition("dual_franka\n")[2].splitlines()
    ]
    found = {line[6:].split("  ")[0]: (line[:2] == "ok", line) for line in lines}
    return done.returncode, found


@pytest.mark.slow
def test_from_the_doctor_to_the_first_move(cell, tmp_path):
    flags, start = ["--robot-config", cell.robot_config], cell.sim.call("sim.truth")
    cell.robotiq.activated = False
    status, found = doctor(cell.robot_config)
    assert status == 3 and "home-grippers" in found.pop("right hand")[1]
    assert list(found) == [
        *("config", "drivers", "calibration", "left arm", "left hand", "right arm", "d455")
    ]
    assert all(passed for passed, _ in found.values()), found
    assert not cell.robotiq.writes

    assert "is homed" in rpent("dual_franka", "home-grippers", *flags, "--arm", "right").stdout
    assert cell.robotiq.activated

    serve = ["serve", "--robot", "dual_franka", *flags, "--http", 0, "--output-dir", tmp_path]
    with started(*serve) as server:
        url_of(server)
        move = ["call", "move_delta", "--params", '{"arm": "left", "delta_xyz": [0, 0, 0.01]}']
        refused = rpent(*move)
        assert refused.returncode == 2 and "until the operator enables" in refused.stderr
        for arm, now in cell.sim.call("sim.truth").items():
            assert np.linalg.norm(now["position"] - start[arm]["position"]) < 0.0005
        assert rpent("operator", "/enable").returncode == 0
        assert json.JSONDecoder().raw_decode(rpent(*move).stdout)[0]["log"]["result"]["reached"]
        server.terminate()
        server.wait()
    moved = cell.sim.call("sim.truth")["left"]["position"] - start["left"]["position"]
    assert np.linalg.norm(moved - [0, 0, 0.01]) < 0.002
    assert json.loads((tmp_path / "frames" / "0001_d455.json").read_text())["timestamp"] > 0


def test_the_doctor_names_each_device_that_it_cannot_use(cell):
    content, folder = yaml.safe_load(cell.robot_config.read_text()), cell.robot_config.parent
    (folder / "wrong.token").write_text("not-the-controllers-token")
    content["robot"]["arms"]["right"]["controller"]["token_file"] = "wrong.token"
    content["robot"]["arms"]["left"]["ip"] = "127.0.0.9"
    content["cameras"]["observation"] = {"left_wrist": [{"serial": "none-such", "type": "lumos"}]}
    (folder / "wrong.yaml").write_text(yaml.dump(content))
    status, found = doctor(folder / "wrong.yaml")
    failed = {name: line for name, (passed, line) in found.items() if not passed}
    assert status == 3 and list(failed) == ["left arm", "right arm", "left_wrist"]
    assert "127.0.0.9" in failed["left arm"] and "FCI" in failed["left arm"]
    assert "token" in failed["right arm"] and "none-such" in failed["left_wrist"]
