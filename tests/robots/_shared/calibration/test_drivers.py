"""`rpent calibration run` on the real drivers: franky against franky-sim, and a recording."""

import io

import numpy as np
import pytest
import yaml
from PIL import Image, ImageOps

from robots._shared.calibration.board import page
from rpent_apps.cli import main
from tests.support.franky_cell import simulated_cell
from tests.support.realsense import record


@pytest.mark.slow
def test_an_uncalibrated_cell_probes_and_notices_a_board_that_stays_still(
    tmp_path, capsys, monkeypatch
):
    picture = ImageOps.expand(Image.fromarray(page()).resize((279, 210)), (180, 135, 181, 135), 99)
    rgb = np.array(picture.convert("RGB"))
    record(tmp_path / "board.db3", "000000000002", cols=640, rows=480, rgb=rgb)
    with simulated_cell(tmp_path) as cell:
        content = yaml.safe_load(cell.robot_config.read_text())
        content["cameras"]["perception"]["d455"]["recording"] = "board.db3"
        content["perception"]["calibration"] = {"d455_camera": "new.yaml"}
        (path := tmp_path / "uncalibrated.yaml").write_text(yaml.dump(content))
        monkeypatch.setattr("sys.stdin", io.StringIO("enable\n"))
        before = cell.sim.call("sim.truth")
        status = main(["calibration", "run", "d455", "--arm", "left", "--robot-config", str(path)])
        after = cell.sim.call("sim.truth")
    said = "".join(capsys.readouterr())
    assert status == 2 and "does not follow the hand's" in said, said
    assert "pose  6  24 corners" in said and not (tmp_path / "new.yaml").exists()
    for arm, most in (("left", 0.01), ("right", 0.0005)):
        assert np.linalg.norm(after[arm]["position"] - before[arm]["position"]) < most
