"""The dashboard over one arm's twin, in a browser."""

import pytest

from tests.support.browser import chromium, click, opened, pictures, stands, watching
from tests.support.netns import loopback_only
from tests.support.processes import wait_until
from tests.support.served_cell import served
from tests.support.twin import LONG_MOVE


@pytest.mark.slow
def test_it_shows_both_cameras_and_stops_the_arm(tmp_path, monkeypatch):
    (logs := tmp_path / "logs").mkdir()
    monkeypatch.setenv("RPENT_STATE_DIR", str(logs / ".state"))
    with (
        loopback_only(),
        chromium(tmp_path) as browser,
        watching(logs) as dashboard,
        served(logs / "run", "--robot", "franka", "--task-id", "1") as robot,
        opened(browser, dashboard.link) as page,
    ):
        stands(page, "At rest")
        wait_until(lambda: sum(map(bool, pictures(page, ".scene > .cameras"))) == 2)
        moving = robot.begin("move_to", **LONG_MOVE | {"arm": None})
        stands(page, "Moving")
        click(page, "STOP")
        assert moving.result()["log"]["result"]["stop_reason"] == "operator_stop"
