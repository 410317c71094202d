"""The dashboard over the Franka's drivers, against franky-sim in its own network namespace."""

import numpy as np
import pytest
from playwright.sync_api import expect

from rpent.errors import Refused
from tests.support.browser import chromium, click, look, opened, pictures, shows, stands, watching
from tests.support.franky_cell import simulated_cell
from tests.support.processes import wait_until
from tests.support.served_cell import served
from tests.support.twin import LONG_MOVE

TASK = ["--robot", "dual_franka", "--task-id", "1"]
LIVE = ".scene > .cameras[data-kind=live]"


@pytest.mark.slow
def test_enable_motion_and_the_cameras_while_an_arm_moves(tmp_path, monkeypatch):
    (logs := tmp_path / "logs").mkdir()
    monkeypatch.setenv("RPENT_STATE_DIR", str(logs / ".state"))

    def distance_to(point):
        return np.linalg.norm(cell.sim.call("sim.truth")["right"]["position"] - point)

    with (
        simulated_cell(tmp_path) as cell,
        chromium(tmp_path) as browser,
        watching(logs) as dashboard,
        served(logs / "run", *TASK, "--robot-config", cell.robot_config) as robot,
        opened(browser, dashboard.link) as page,
    ):
        start = cell.sim.call("sim.truth")["right"]["position"]
        stands(page, "Motion disabled")
        expect(page.locator(LIVE)).to_be_visible()
        with pytest.raises(Refused, match="until the operator enables"):
            robot.call("move_delta", arm="left", delta_xyz=[0, 0, 0.01])

        click(page, "Enable motion")
        shows(page, "You are keeping watch")
        stands(page, "At rest")
        moving = robot.begin("move_to", **LONG_MOVE)
        stands(page, "Moving")
        shows(page, "NOT LIVE", ".scene > .cameras")
        assert all(pictures(page, ".scene > .cameras"))
        wait_until(lambda: moving.done() or distance_to(start) > 0.005)
        click(page, "STOP")
        assert moving.result()["log"]["result"]["stop_reason"] == "operator_stop"
        assert distance_to(start) > 0.005 and distance_to(LONG_MOVE["xyz"]) > 0.05
        expect(page.locator(LIVE)).to_be_visible()
        look(page, "real_drivers")
