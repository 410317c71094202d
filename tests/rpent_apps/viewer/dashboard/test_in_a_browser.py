"""`rpent dashboard` and `serve --dashboard` in a browser. The twin can stand in for real arms."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from robots._shared.cell.robot_file import EXAMPLE
from rpent.errors import Refused
from rpent.records.run import Run
from rpent.rpc.service import Service
from rpent_apps.cli import main
from tests.support.browser import (
    MARKUP,
    NARROW,
    assert_only_text,
    click,
    frozen,
    look,
    opened,
    pictures,
    report_in,
    shows,
    stands,
    watching,
)
from tests.support.processes import started, wait_until
from tests.support.served_cell import served
from tests.support.stored_run import stored_run
from tests.support.twin import LONG_MOVE

NUDGE = {"arm": "left", "delta_xyz": [0, 0, 0.01]}
LIVE = ".cameras[data-kind=live]"

pytestmark = pytest.mark.usefixtures("listed_with_the_dashboard")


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
    with served(tmp_path / "run", *flags, RPENT_SERVICE_TOKEN=arms._token) as running:
        yield running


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
            # Its connection is still open, so only the missing heartbeat can tell the server.
            wait_until(lambda: cell.status()["stopped"])
            with pytest.raises(Refused, match="stopped sending its heartbeat"):
                cell.call("move_delta", **NUDGE)
        stands(page, "Stopped")
        shows(page, "You are keeping watch")
        expect(page.locator(LIVE)).to_be_visible()
        click(page, "Clear the stop")
        stands(page, "At rest")
        assert cell.call("move_delta", **NUDGE)["log"]["result"]["reached"]


def test_the_page_tells_the_truth_from_a_stop_to_a_killed_server(browser, dashboard, cell):
    with opened(browser, dashboard.link) as page:
        stands(page, "At rest")
        for _ in range(12):
            cell.call("view_env_state")
        escape_on_an_old_run_stops_nothing(page, dashboard, cell)
        refusal_stays_with_its_call(page, cell)
        feed_follows_after_the_stop(page, cell)
        late_note_reaches_the_agent(page, cell)

        asking = cell.begin("request_operator_verdict", wait_s=280)
        click(page, "Success")
        asking.result()
        shows(page, "Verdict: Success", ".feed")
        expect(page.locator(".title .chip")).to_have_count(0)
        cell.call("finish", status="success", summary="Done.")
        expect(page.locator(".title .chip")).to_have_text("Solved")

        expect(page.get_by_role("button", name="Send")).to_be_disabled()
        with pytest.raises(Refused, match="The agent has finished"):
            cell.call("steer", operator=True, text="Too late.")

        cell.server.kill()
        stands(page, "No robot is running")
        expect(page.locator(".title .chip")).to_have_text("Solved")
    assert main(["report", str(cell.folder), "--no-video"]) == 0
    run = Run(cell.folder)
    assert not run.last("outcome") and json.loads(run.audit_path.read_text())["success"] is True
    with report_in(browser, cell.folder) as page:
        expect(page.locator(".title .chip")).to_have_text("Solved")


def escape_on_an_old_run_stops_nothing(page, dashboard, cell):
    stored_run(dashboard.folder / "earlier", motions=1)
    page.get_by_role("link", name="Earlier runs").click()
    page.locator(".entries a", has_text="earlier").click()
    page.locator("figure button").first.click()
    expect(page.locator(".enlarged")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".enlarged")).to_have_count(0)
    page.get_by_role("link", name="Live", exact=True).click()
    expect(page.locator(LIVE)).to_be_visible()
    assert cell.status()["stopped"] is None


def refusal_stays_with_its_call(page, cell):
    cell.call("move_delta", **NUDGE)
    click(page, "STOP")
    stands(page, "Stopped")
    with pytest.raises(Refused):
        cell.call("move_delta", **NUDGE)
    for _ in ("as it happens", "after a reload"):
        ending = page.locator(".feed > li:nth-last-child(-n+3)")
        expect(ending).to_contain_text(["reached", "Stop", "The robot is stopped"])
        expect(page.locator(".feed .error")).to_have_count(1)
        page.reload()


def feed_follows_after_the_stop(page, cell):
    stands(page, "Stopped")
    click(page, "Clear the stop")
    stands(page, "At rest")
    page.keyboard.press("Escape")
    click(page, "Clear the stop")
    stands(page, "At rest")
    for _ in range(2):
        step = cell.call("move_delta", **NUDGE)["step"]
    expect(page.locator(".feed > li").last).to_contain_text(f"Step {step}")
    expect(page.locator(".feed > li").last).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".feed > li").first).not_to_be_in_viewport()


def late_note_reaches_the_agent(page, cell):
    asked = cell.call("request_operator_verdict", wait_s=0)
    page.locator(".request input").fill("The cup is still out.")
    click(page, "Not yet: go on")
    mark = page.locator(".feed .line", has_text="The cup is still out.").locator("small")
    expect(mark).to_have_text("not delivered yet")
    assert cell.call("move_delta", **NUDGE)["operator_answers"] == [
        {"request_id": asked["request_id"], "answer": "continue", "notes": "The cup is still out."}
    ]
    expect(mark).to_have_text("delivered")
    assert "operator_answers" not in cell.call("view_env_state")


LINGERING = """
import time
from rpent.rpc.service import Service
stop = Service.stop
Service.stop = lambda self: (stop(self), time.sleep(3))
"""
"""Code that lets a page see the moment between the end of the env process and the server's."""
LOG_STATES = """() => {
  window.states = new Set();
  new MutationObserver(() => states.add(document.querySelector(".pill").textContent))
    .observe(document.querySelector(".state"), {childList: true});
}"""


@pytest.mark.slow
def test_a_typed_note_is_kept_and_a_server_that_is_ended_is_no_fault(browser, dashboard, tmp_path):
    flags = ["--robot", "dual_franka", "--task-id", "1"]
    with (
        served(tmp_path, *flags, first=LINGERING) as cell,
        opened(browser, dashboard.link, NARROW) as page,
    ):
        cell.call("request_operator_verdict", question="Is every piece in? " * 60, wait_s=0)
        hint, note = page.locator(".request .more"), page.locator(".request input")
        expect(hint).to_be_visible()
        look(page, "long_question")
        page.locator(".question").evaluate("text => text.scrollTo(0, text.scrollHeight)")
        expect(hint).to_be_hidden()

        note.fill("杯子 is cracked")
        for label in ("中文", "English"):
            click(page, label)
            expect(note).to_have_value("杯子 is cracked")
        page.get_by_role("link", name="Earlier runs").click()
        page.get_by_role("link", name="Live", exact=True).click()
        expect(note).to_have_value("杯子 is cracked")
        click(page, "Abort")
        click(page, "Abort? Click again")
        stands(page, "Aborted")
        assert Run(tmp_path).verdicts[-1]["notes"] == "杯子 is cracked"
        assert cell.call("view_env_state")["operator_answers"][0]["notes"] == "杯子 is cracked"

        page.evaluate(LOG_STATES)
        cell.server.terminate()
        stands(page, "No robot is running")
        assert page.evaluate("[...states]") == ["Closed", "No robot is running"]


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
