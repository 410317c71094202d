"""Real `rpent serve` processes: their start, their signals, and clients and envs that vanish."""

import asyncio
import json
import os
import signal
import socket
import sys
from pathlib import Path

import httpx2
import pytest

from rpent.api.client import connected
from rpent.errors import Fault
from rpent.records.run import Run
from rpent.rpc.directory import running_servers
from tests.support.careless import (
    CRAWL,
    NEARBY,
    count_lines,
    over_stdio,
    strict_lines,
    under_way,
)
from tests.support.libero import DEMO, DEMO_FLAGS
from tests.support.processes import has_ended, rpent, started, until, url_of, wait_until
from tests.support.reports import content_of


def serve(folder, flags, *more, **variables):
    return started("serve", *flags, "--output-dir", folder, *more, **variables)


def begin_crawl(server):
    """Speak MCP on a server's standard input by hand, so that the test controls the pipe."""
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    send(id=1, method="initialize", params=hello)
    assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "rpent"
    send(method="notifications/initialized")
    send(id=2, method="tools/call", params={"name": "move_to", "arguments": CRAWL})


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


async def test_a_slow_start_and_then_a_killed_env(tmp_path):
    folder, go = tmp_path / "run", tmp_path / "go"
    wait = f'until [ -e "{go}" ] || ! kill -0 $PPID; do sleep 0.1; done'
    python = script(tmp_path / "python", f'{wait}\nexec "{sys.executable}" "$@"')
    flags = [*DEMO_FLAGS, "--env-python", python]
    async with over_stdio(folder, flags, ANTHROPIC_API_KEY="dummy-secret") as robot:
        assert "move_to" in [tool.name for tool in await robot.mcp.list_tools()]
        assert "run.json" in (await robot.call("list_dir")).data["files"]
        go.touch()
        assert len((await robot.call("view_env_state")).images) == 2
        await robot.call("view_height_map")

        env, server = Run(folder).last("ready")["env_pid"], running_servers()[0].pid
        assert "libmujoco" in Path(f"/proc/{env}/maps").read_text()
        libraries = Path(f"/proc/{server}/maps").read_text()
        assert "mujoco" not in libraries and "torch" not in libraries
        assert b"dummy-secret" not in Path(f"/proc/{env}/environ").read_bytes()

        motion = asyncio.create_task(robot.call("move_to", CRAWL))
        await under_way(folder)
        os.kill(env, signal.SIGKILL)
        with pytest.raises(Fault, match=r"env service .* recorded as step 1"):
            await motion
        seen = await robot.call("view_env_state")
        assert seen.data["stale"] and "env service" in seen.data["stale_reason"]
        assert seen.images == []
        with pytest.raises(Fault, match="Motion is off"):
            await robot.call("move_to", {"xyz": NEARBY})
    run = Run(folder)
    assert run.steps[1]["result"]["stop_reason"] == "fault"
    assert run.steps[1]["result"]["steps_used"] == len(run.actions) > 3


async def test_a_frozen_env_is_reported_and_runs_nothing_late(libero_env, tmp_path):
    async with over_stdio(tmp_path, libero_env.load()) as robot:
        motion = asyncio.create_task(robot.call("move_to", CRAWL))
        await under_way(tmp_path)
        libero_env.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(Fault, match=r"env service .* within 7 s.* recorded as step 1"):
                await motion
            assert (await robot.call("view_env_state")).data["stale"]
        finally:
            libero_env.process.send_signal(signal.SIGCONT)
    # Only the control step that had already begun may have ended after the thaw.
    assert len(libero_env.rpc.call("robot.actions")) - len(Run(tmp_path).actions) in (0, 1)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "closed input"])
async def test_an_ending_stops_the_robot_and_completes_the_records(libero_env, tmp_path, ending):
    with serve(tmp_path, libero_env.load()) as server:
        begin_crawl(server)
        await under_way(tmp_path)
        if ending == "closed input":
            server.stdin.close()
        else:
            server.send_signal(getattr(signal, ending))
        assert server.wait(120) == 0
        assert all(line.startswith('{"jsonrpc"') for line in server.stdout)
        assert "Traceback" not in server.stderr.read()
    result = strict_lines(tmp_path / "steps.jsonl")[1]["result"]
    assert result["stop_reason"] in ("shutdown", "cancelled")
    assert result["steps_used"] == len(libero_env.rpc.call("robot.actions"))
    assert strict_lines(tmp_path / "events.jsonl")[-1]["event"] == "outcome"
    assert (tmp_path / f"transcript_{DEMO.tag()}.json").exists()
    assert running_servers() == []


async def test_after_kill_9_the_env_ends_and_a_report_can_be_made(tmp_path):
    with serve(tmp_path, DEMO_FLAGS) as server:
        begin_crawl(server)
        await under_way(tmp_path)
        server.kill()
    wait_until(lambda: has_ended(Run(tmp_path).last("ready")["env_pid"]))
    assert running_servers() == []
    with (tmp_path / "events.jsonl").open("a") as events:
        events.write('{"format_version": 1, "event": "torn')

    done = rpent("report", tmp_path, "--no-video")
    assert done.returncode == 0, done.stderr
    assert content_of(tmp_path)["ending"] == "unfinished"
    audit = json.loads((tmp_path / f"{DEMO.tag()}.json").read_text())
    assert not audit["success"] and audit["control_steps"] > 3


async def test_an_http_client_that_vanishes_stops_its_motion(libero_env, tmp_path):
    with serve(tmp_path, libero_env.load(), "--http", "0") as server:
        url = url_of(server)
        for step, number in enumerate((signal.SIGKILL, signal.SIGINT), 1):
            before = count_lines(tmp_path / "actions.jsonl")
            params = json.dumps(CRAWL | {"xyz": [0.1, 0.2 * (-1) ** step, 0.35]})
            with started("call", "move_to", "--params", params) as caller:
                await under_way(tmp_path, before)
                caller.send_signal(number)
                await until(lambda step=step: count_lines(tmp_path / "steps.jsonl") > step)
            assert Run(tmp_path).steps[step]["result"]["stop_reason"] == "cancelled"

        before = count_lines(tmp_path / "actions.jsonl")
        with started("call", "move_to", "--params", json.dumps(CRAWL), "--url", url) as caller:
            await under_way(tmp_path, before)
            server.kill()
            said = caller.communicate(timeout=120)[1]
            assert caller.returncode == 3, said
            assert said.startswith("rpent: The server was lost during move_to")


async def test_http_checks_access_and_ignores_proxies(libero_env, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.setblocking(False)
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with serve(tmp_path, libero_env.load(), "--http", "0", RPENT_TOKEN="for-tests") as server:
            url = url_of(server)
            async with connected(url) as robot:
                assert (await robot.call("view_env_state", images=False)).data["step"] == 0

            def status(content=b"{}", **headers):
                headers = {"authorization": "Bearer for-tests"} | headers
                headers["content-type"] = "application/json"
                reply = httpx2.post(url, content=content, headers=headers, trust_env=False)
                return reply.status_code

            assert status(authorization="Bearer wrong") == 401
            assert status(host="a.test") == status(origin="http://a.test") == 403
            assert status(b" " * (4 * 2**20 + 1)) == 413
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_an_address_that_cannot_be_used_leaves_no_folder(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {str(taken.getsockname()[1]): "Give another port", "0.0.0.0:0": "needs a token"}
        for address, words in cases.items():
            done = rpent("serve", *DEMO_FLAGS, "--http", address, "--output-dir", tmp_path / "run")
            assert done.returncode == 2 and words in done.stderr
    assert not (tmp_path / "run").exists()


async def test_a_failed_start_is_told_to_the_agent_or_ends_an_http_server(tmp_path):
    python = script(tmp_path / "python", "echo 'No module named libero' >&2; exit 1")
    flags = [*DEMO_FLAGS, "--env-python", python]
    async with over_stdio(tmp_path / "stdio", flags) as robot:
        with pytest.raises(Fault, match=r"env service did not start .* No module named libero"):
            await robot.call("view_env_state")
    done = rpent("serve", *flags, "--http", "0", "--output-dir", tmp_path / "http")
    assert done.returncode == 3 and "No module named libero" in done.stderr
