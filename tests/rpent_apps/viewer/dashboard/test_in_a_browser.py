"""`rpent dashboard` and `serve --dashboard` in a browser. The twin can stand in for real arms."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import Popen

import pytest
from playwright.sync_api import expect

from robots._shared.cell.robot_file import EXAMPLE
from rpent.api.client import connected
from rpent.errors import Refused
from rpent.records.run import Run
from rpent.rpc.service import Service
from rpent_apps.cli import main
from tests.support.browser import (
    MARKUP,
    assert_only_text,
    click,
    frozen,
    look,
    opened,
    pictures,
    shows,
    stands,
    watching,
)
from tests.support.processes import started, url_of, wait_until
from tests.support.twin import LONG_MOVE

NUDGE = {"arm": "left", "delta_xyz": [0, 0, 0.01]}
LIVE = ".cameras[data-kind=live]"

pytestmark = pytest.mark.usefixtures("listed_with_the_dashboard")


@dataclass
class Cell:
    server: Popen
    url: str
    folder: Path
    threads: ThreadPoolExecutor

    def begin(self, tool, *, operator=False, **arguments):
        """A call of the agent's, on another thread, since Playwright has this one's event loop."""

        async def call():
            async with connected(self.url, operator=operator) as client:
                return (await client.call(tool, arguments, images=False)).data

        return self.threads.submit(asyncio.run, call())

    def call(self, tool, **arguments):
        return self.begin(tool, **arguments).result()

    def status(self):
        return self.call("view_status", operator=True)


@pytest.fixture(scope="module")
def arms(offline, tmp_path_factory):
    log = tmp_path_factory.mktemp("twin") / "env.log"
    with Service("env", "tests.support.twin_service", [], log) as service:
        yield service.connect()


@pytest.fixture
def cell(arms, tmp_path, request):
    real = getattr(request, "param", None) == "real"
    arms.call("test.begin", 1, 0, not real)
    flags = ["--robot", "dual_franka", "--task-id", "1", "--env-endpoint", arms.endpoint]
    flags += ["--robot-config", EXAMPLE] * real
    words = ["serve", *flags, "--http", "0", "--output-dir", tmp_path / "run"]
    with (
        ThreadPoolExecutor() as threads,
        started(*words, RPENT_SERVICE_TOKEN=arms._token) as server,
    ):
        yield Cell(server, url_of(server), tmp_path / "run", threads)


@pytest.mark.parametrize("cell", ["real"], indirect=True)
def test_enable_stop_clear_steer_judge_and_leave(browser, arms, dashboard, cell):
    with opened(browser, dashboard.link) as page:
        stands(page, "Motion disabled")
        expect(page.locator(LIVE)).to_be_visible()
        look(page, "disabled")
    assert Run(cell.folder).all("operator") == [], "looking and leaving must change nothing"

    with opened(browser, dashboard.link) as page:
        click(page, "Enable motion")
        shows(page, "You are keeping watch")
        stands(page, "At rest")
        arms.call("test.set", pace_s=0.3)
        moving = cell.begin("move_to", **LONG_MOVE)
        stands(page, "Moving")
        shows(page, "NOT LIVE", ".scene > .cameras")
        look(page, "moving")
        click(page, "STOP")
        assert moving.result()["log"]["result"]["stop_reason"] == "operator_stop"
        arms.call("test.set", pace_s=0.0)
        stands(page, "Stopped")
        shows(page, "operator's stop", ".feed")
        with pytest.raises(Refused, match="The robot is stopped"):
            cell.call("move_delta", **NUDGE)
        look(page, "stopped")
        click(page, "Clear the stop")
        stands(page, "At rest")

        page.locator(".steer input").fill(f"慢一点 {MARKUP}")
        page.keyboard.press("Enter")
        shows(page, "not delivered yet", ".feed")
        assert cell.call("move_delta", **NUDGE)["operator_message"] == f"慢一点 {MARKUP}"
        expect(page.locator(".speech small")).to_have_text("delivered")

        asking = cell.begin("request_operator_verdict", wait_s=280)
        shows(page, "Is the task done?", ".request")
        assert len(pictures(page, ".request")) == 4
        look(page, "asked")
        click(page, "Success")
        assert asking.result()["verdict"] == "success"
        shows(page, "Verdict: Success", ".desk")
        assert_only_text(page)
    assert "page was closed" in wait_until(lambda: cell.status()["stopped"])
    assert (cell.status()["aborted"], cell.status()["verdict"]) == (False, "success")

    with opened(browser, dashboard.link) as page:
        click(page, "Abort")
        assert not cell.status()["aborted"]
        click(page, "Abort? Click again")
        stands(page, "Aborted")
        look(page, "aborted")
        cell.server.terminate()
        stands(page, "No robot is running")
        shows(page, "Not solved", ".title")
        shows(page, "Recorded", ".scene > .cameras")
        look(page, "ended")


def test_a_lost_connection_is_said_and_nothing_stays_live(browser, dashboard, cell):
    with opened(browser, dashboard.link) as page:
        click(page, "Keep watch")
        shows(page, "You are keeping watch")
        expect(page.locator(LIVE)).to_be_visible()
        with frozen(cell.server):
            stands(page, "Robot not answering")
            assert page.locator(LIVE).count() == 0
            page.keyboard.press("Escape")
            shows(page, "THE STOP IS NOT CONFIRMED", "header")
            look(page, "unreachable")
        stands(page, "Stopped")
        expect(page.locator(".banner")).to_have_count(0)
        click(page, "Clear the stop")
        stands(page, "At rest")

        with frozen(dashboard):
            stands(page, "Connection lost")
            shows(page, "NOT LIVE", ".scene > .cameras")
            expect(page.locator(".desk")).to_be_hidden()
            look(page, "lost")
        stands(page, "At rest")
        expect(page.locator(LIVE)).to_be_visible()


@pytest.mark.slow
def test_the_robot_stops_if_the_dashboard_dies_during_a_watch(browser, dashboard, cell):
    with watching(dashboard.folder) as doomed, opened(browser, doomed.link) as page:
        click(page, "Keep watch")
        shows(page, "You are keeping watch")
        doomed.kill()
        assert "lost its connection" in wait_until(lambda: cell.status()["stopped"])
        stands(page, "Connection lost")


ATTEMPTS = """async ([home, token]) => {
  const failed = (trial) => trial.then(() => false, () => true);
  const body = JSON.stringify({server: "", tool: "enable_motion"});
  const headers = {Authorization: `Bearer ${token}`};
  const socket = new WebSocket(`${home.replace("http", "ws")}live`);
  const frame = Object.assign(document.createElement("iframe"), {src: `${home}#token=${token}`});
  return Promise.all([
    failed(new Promise((onopen, onerror) => Object.assign(socket, {onopen, onerror}))),
    failed(fetch(`${home}api/command`, {method: "POST", headers, body})),
    failed(fetch(`${home}api/library`, {headers})),
    new Promise((onload) => document.body.append(Object.assign(frame, {onload}))).then(() => true),
  ]);
}"""


class _Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_neither_another_site_nor_a_page_without_the_token_gets_in(browser, dashboard):
    home, token = dashboard.link.split("#token=")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Blank) as site, browser.new_page() as page:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        assert page.evaluate(ATTEMPTS, [home, token]) == [True] * 4
        assert page.frames[1].url.startswith("chrome-error:")
        site.shutdown()
    with opened(browser, f"{home}#token=wrong") as page:
        stands(page, "No access")
        assert dashboard.folder.name not in page.content()
        look(page, "denied")


def test_serve_on_stdio_with_no_task_keeps_its_streams_clean(browser, tmp_path, capsys):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    with started("serve", "--robot", "libero", "--dashboard", "--output-dir", tmp_path) as server:
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            file=server.stdin,
            flush=True,
        )
        assert json.loads(server.stdout.readline())["id"] == 1
        assert main(["dashboard", "--show-access"]) == 0
        link = capsys.readouterr().out.split()[-1]
        with opened(browser, link) as page:
            stands(page, "No task yet")
            click(page, "STOP")
            shows(page, "nothing to stop", "header")
            look(page, "no_task")
            rest, errors = server.communicate()
            stands(page, "Dashboard closed")
    assert (rest, server.returncode) == ("", 0)
    assert "--show-access" in errors and link.partition("=")[2] not in errors
