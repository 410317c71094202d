"""How long the dashboard of `rpent run --dashboard` lives."""

import os
import signal

import httpx2
import pytest

from tests.support import slider
from tests.support.browser import link_from
from tests.support.processes import wait_until
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow


@pytest.fixture
def flags(user):
    slider.install(user.home)
    user.env["PYTHONPATH"] += os.pathsep + str(user.home)
    (recipe := user.project / "recipe.jsonl").write_text('{"action": "slide", "steps": 3}\n')
    task = ["--robot", "slider", "--task-id", "1", "--stage", user.project]
    return [*task, "--planner", "replay", "--recipe", recipe, "--dashboard"]


@pytest.mark.parametrize("ending", ["enter", "ctrl-c"])
async def test_at_a_terminal_it_outlasts_the_run_and_keeps_its_status(user, flags, ending):
    with Terminal("run", *flags, "--output-dir", user.out, user=user) as terminal:
        await terminal.shows("The dashboard stays open")
        home, token = link_from(terminal.screen.splitlines()).split("#token=")
        headers = {"Authorization": f"Bearer {token}"}
        listing = httpx2.get(f"{home}api/library", headers=headers, timeout=180, trust_env=False)
        assert ("run", "solved") in [(e["name"], e["ending"]) for e in listing.json()["entries"]]
        terminal.type("") if ending == "enter" else terminal.process.send_signal(signal.SIGINT)
        assert terminal.process.wait(180) == 0
    wait_until(lambda: not user.processes())


def test_it_ends_with_a_run_that_is_killed(user, flags):
    (user.project / "t1_s0.hold").touch()
    process = user.start_run(*flags)
    wait_until((user.project / "t1_s0.held").exists)
    assert len(user.processes()) == 3
    process.kill()
    (user.project / "t1_s0.hold").unlink()
    wait_until(lambda: not user.processes())
