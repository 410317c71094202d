"""What the dashboard's server gives out, and to whom."""

import asyncio
import contextlib
import json

import httpx2
import pytest
import websockets

from rpent.records.writer import RunWriter
from rpent.rpc.directory import Listing, listed
from rpent.rpc.endpoint import url_of
from rpent_apps.cli import main
from rpent_apps.viewer.dashboard import page_connection
from rpent_apps.viewer.dashboard.launch import Settings, open_port
from rpent_apps.viewer.dashboard.serving import serve
from tests.support.processes import until
from tests.support.twin import twin

TOKEN = "right"


@contextlib.asynccontextmanager
async def dashboard(*folders, url=None):
    over, settings = asyncio.Event(), Settings(TOKEN, "en", list(map(str, folders)), url)
    with open_port("127.0.0.1", 0) as listener:
        options = {"base_url": url_of(listener), "trust_env": False, "timeout": 180}
        task = asyncio.create_task(serve(listener, settings, over.wait()))
        try:
            async with httpx2.AsyncClient(headers=bearer(TOKEN), **options) as client:
                yield client
        finally:
            over.set()
            await task


@contextlib.asynccontextmanager
async def open_page(web, **subscription):
    """A page's socket. Yields a function that waits for a report which passes a check."""
    async with websockets.connect(
        f"ws://{web.base_url.netloc.decode()}/live", proxy=None, max_size=None
    ) as page:
        await page.send(TOKEN)

        async def report(check):
            while True:
                await page.send(json.dumps(subscription))
                if check(heard := json.loads(await page.recv())):
                    return heard

        yield report


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def a_run(folder):
    run = RunWriter(folder, "t1", {"robot": "slider", "task": {}, "options": {}})
    run.event("ready", task_language="Slide.", cameras=["front"])
    (folder / "frames").mkdir()
    return run


async def ids(web):
    return {each["name"]: each["id"] for each in (await web.get("/api/library")).json()["entries"]}


async def test_data_needs_the_token_this_host_and_no_foreign_origin(tmp_path):
    async with dashboard(tmp_path) as web:
        for headers, status in [
            ({}, 200),
            (bearer("wrong"), 401),
            ({"Authorization": ""}, 401),
            ({"Host": "rebound.example"}, 403),
            ({"Origin": "http://other.example"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            reply = await web.get("/api/library", headers=headers)
            assert reply.status_code == status, headers
            assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]
        assert TOKEN not in (await web.get("/")).text
        assert (await web.post("/api/command", headers=bearer("wrong"))).status_code == 401
        for body, advice in [
            ("{", "not valid JSON"),
            ('{"tool": "stop"}', "server: is missing"),
            ('{"server": "", "tool": "move_to"}', "Unknown command 'move_to'"),
            ('{"server": "unlisted", "tool": "stop"}', "not running"),
        ]:
            assert advice in (await web.post("/api/command", content=body)).json()["error"]


async def test_only_files_inside_the_run_folders_are_served(tmp_path):
    logs, outside = tmp_path / "logs", a_run(tmp_path / "outside").folder
    (secret := outside / "secret").write_text('{"event": "secret"}\n')
    a_run(logs / "frames_link"), a_run(logs / "events_link")
    (logs / "folder_link").symlink_to(outside)
    for name in ("frames_link/frames/0000_front.jpg", "frames_link/episode.mp4"):
        (logs / name).symlink_to(secret)
    (logs / "events_link/events.jsonl").unlink()
    (logs / "events_link/events.jsonl").symlink_to(secret)
    async with dashboard(logs) as web:
        known = await ids(web)
        assert known.keys() == {"frames_link", "events_link"}
        for name, run in [("images", "frames"), ("video", "frames"), ("run", "events")]:
            reply = await web.get(f"/api/{name}", params={"id": known[f"{run}_link"]})
            assert "leads out of" in reply.json()["error"]
        for path in (outside, "../outside", ""):
            assert (await web.get("/api/run", params={"id": str(path)})).status_code == 400
        assert (await web.get("/page/%2e%2e/app.py")).status_code == 404


async def test_a_record_is_read_as_it_grows_and_a_damaged_one_hides_no_other(tmp_path):
    run = a_run(tmp_path / "a" / "good")
    (a_run(tmp_path / "bad").folder / "run.json").write_text("{")
    with (run.folder / "events.jsonl").open("a") as events:
        print('{"event": "fault", ', end="", file=events, flush=True)
        async with dashboard(tmp_path) as web:
            entries = {e["name"]: e for e in (await web.get("/api/library")).json()["entries"]}
            assert "not valid JSON" in entries["bad"]["problem"]
            assert (entries["good"]["title"], entries["good"]["ending"]) == ("Slide.", "unfinished")
            asked = {"id": entries["good"]["id"]}
            first = (await web.get("/api/run", params=asked)).json()
            print('"error": "坏了"}', file=events, flush=True)
            rest = (await web.get("/api/run", params=asked | first["next"])).json()
            assert (await web.get("/api/library?limit=1")).json()["more"]
    assert [event["event"] for event in first["events"]] == ["ready"]
    assert rest["events"] == [{"event": "fault", "error": "坏了"}]


async def test_a_page_that_keeps_watch_and_falls_silent_stops_the_robot(
    twin_env, tmp_path, monkeypatch
):
    async with twin(twin_env, tmp_path) as robot, dashboard() as web:
        operator = robot.episode.operator
        async with open_page(web, watch=robot.url) as report:
            await report(lambda heard: operator.attended)
            assert operator.stopped is None
            monkeypatch.setattr(page_connection, "PATIENCE_S", 0.5)
            with contextlib.suppress(websockets.ConnectionClosed):
                await report(lambda heard: True)
            assert "lost its connection" in await until(lambda: operator.stopped)


async def test_a_server_that_is_not_listed_here_is_overseen_without_its_folder(
    twin_env, tmp_path, monkeypatch
):
    async with twin(twin_env, tmp_path / "run") as robot:
        monkeypatch.setenv("RPENT_STATE_DIR", str(tmp_path / "another machine"))
        monkeypatch.setenv("RPENT_OPERATOR_TOKEN", robot.listener.operator_token)
        await robot.ask()
        async with dashboard(url=robot.url) as web, open_page(web) as report:
            heard = await report(lambda heard: "request_images" in heard)
            assert (heard["run"], len(heard["request_images"]), await ids(web)) == (None, 4, {})
            assert robot.listener.operator_token not in json.dumps(heard)
            await web.post("/api/command", json={"server": heard["server"], "tool": "stop"})
        assert robot.episode.operator.stopped


async def test_a_page_follows_the_robot_that_it_chose(twin_env, tmp_path):
    with open_port("127.0.0.1", 0) as spare:
        silent = f"{url_of(spare)}/mcp"
    with listed(Listing(url=silent, token=None, pid=0, robot="slider", title="t1")):
        async with twin(twin_env, tmp_path) as robot, dashboard() as web:
            for url, link in [(silent, "lost"), (robot.url, "up")]:
                async with open_page(web, server=url) as report:
                    heard = await report(lambda heard: heard["link"] != "connecting")
                assert (heard["server"], heard["link"], len(heard["servers"])) == (url, link, 2)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("dashboard no/such/folder", "is not a folder"),
        ("dashboard --port 70000", "Give 1 to 65535"),
        ("dashboard --language fr", "zh-cn"),
        ("dashboard --url ftp://x", "is not a server's URL"),
        ("dashboard --show-access", "No running server has a dashboard"),
        ("run --robot dual_franka --dashboard-port 8000", "need --dashboard"),
    ],
)
def test_bad_flags_are_explained(words, advice, capsys):
    assert main(words.split()) == 2
    assert advice in capsys.readouterr().err
