"""`call`, `tools` and `doctor`, and how the command line answers mistakes."""

import json
import socket
import subprocess
import sys

import pytest
from PIL import Image

from rpent.rpc.directory import Listing, listed, state_dir
from rpent_apps.cli import main
from tests.support.careless import NEARBY
from tests.support.libero import DEMO_FLAGS
from tests.support.processes import started, url_of


@pytest.fixture
def run(capfd):
    def command(*words):
        return main(list(map(str, words))), *capfd.readouterr()

    return command


def test_a_shell_drives_a_running_server(libero_env, tmp_path, run):
    flags = [*libero_env.load(), "--output-dir", tmp_path / "run"]
    with started("serve", *flags, "--http", "0") as server:
        url = url_of(server)
        status, out, _ = run("call", "view_env_state", "--image-dir", tmp_path / "图 片")
        files = json.loads(out)["image_files"]
        assert status == 0 and files[0].endswith("agentview.jpg")
        assert [Image.open(file).size for file in files] == [(512, 512)] * 2

        out = run("call", "move_to", "--params", json.dumps({"xyz": NEARBY}), "--no-images")[1]
        assert json.loads(out)["log"]["result"]["reached"] and "image_files" not in out
        status, out, err = run("call", "move_to", "--params", '{"xyz": [10, 5, 25]}')
        assert (status, out) == (2, "") and "centimetres" in err
        assert "Unknown tool '抓 取'" in run("call", "抓 取")[2]
        assert (
            "should be a valid number"
            in run("call", "move_to", "--params", '{"xyz": [NaN, 0, 0]}')[2]
        )
        status, _, err = run("call", "stop", "--url", url.replace("/mcp", "/other"))
        assert status == 3 and "404" in err

        every = run("tools", "--robot", "libero")[1].splitlines()
        modelless = [line for line in every if not line.startswith(("pi0_", "point ", "find "))]
        assert run("tools")[1].splitlines() == modelless
        schemas = [
            json.loads(run("tools", "--schema", "move_to", *more)[1])
            for more in ([], ["--env", "libero"])
        ]
        assert schemas[0] == schemas[1] and schemas[0]["inputSchema"]["required"] == ["xyz"]

        assert not state_dir().joinpath("servers").stat().st_mode & 0o077
        with listed(Listing(url=f"{url}2", token=None, pid=0, robot="other", title="t")):
            status, _, err = run("call", "stop")
            assert status == 2 and "--url" in err and url in err
            port = url.rpartition(":")[2].removesuffix("/mcp")
            for address in (url, f"localhost:{port}", port):
                assert run("call", "stop", "--url", address)[:2] == (0, '{"stopped": false}\n')


def test_an_address_where_nobody_listens_is_a_fault(run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        status, _, err = run("call", "stop", "--url", unused.getsockname()[1])
    assert status == 3 and "Cannot connect" in err


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["sevre"], "Did you mean 'serve'"),
        (["serve"], "Give --robot"),
        (["serve", "--robot", "libro"], "Did you mean 'libero'"),
        (["serve", "--robot", "libero", "--task", "0"], "--suite"),
        (["run", "--robot", "libero"], "--suite is required, unless --bddl"),
        (["serve", "--robot", "libero", "--suite", "object", "--task", "0"], "'libero_object'"),
        (["serve", "--robot", "libero", "--suite", "libero_goal", "--task", "10"], "0 to 9"),
        (["serve", *DEMO_FLAGS, "--max-episode-steps", "0"], "--max-episode-steps"),
        (["serve", *DEMO_FLAGS, "--env-endpoint", "nowhere"], "HOST:PORT"),
        (["run", *DEMO_FLAGS, "--planner", "reply"], "Did you mean 'replay'"),
        (["run", *DEMO_FLAGS, "--planner", "replay", "--recipe", "none.jsonl"], "Cannot read"),
        (["call", "stop"], "No server is running"),
        (["call", "stop", "--url", "localhost:port"], "http://HOST:PORT/mcp"),
        (["call", "move_to", "--params", "{xyz: 1}"], "not valid JSON"),
        (["call", "move_to", "--params", "[0, 0, 1]"], "JSON object"),
        (["tools", "--robot", "libero", "--schema", "moveto"], "Did you mean 'move_to'"),
        (["doctor", "--robot", "libro"], "Did you mean 'libero'"),
        (["report", "."], "not a run folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_bad_usage_gets_one_line_and_status_2(run, tmp_path, monkeypatch, words, advice):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(*words)
    assert (status, out, err.count("\n")) == (2, "", 1) and advice in err, err
    assert not list(tmp_path.iterdir())


def test_help_offers_a_suite_and_a_task_file_and_requires_neither(capsys):
    for command in ("connect", "serve", "run"):
        assert main([command, "--robot", "libero", "--help"]) == 0
        usage, _, flags = capsys.readouterr().out.partition("\n")
        assert "--suite" not in usage and "The suite, like" in flags and "--bddl" in flags


def test_doctor_passes_here_and_names_the_packages_without_graphics(run, monkeypatch):
    status, out, _ = run("doctor", "--robot", "libero")
    assert status == 0 and "libero_object_swap" in out and "FAIL" not in out

    monkeypatch.delenv("MUJOCO_GL", raising=False)
    monkeypatch.setattr("robots._shared.simulation.graphics._egl_device_count", lambda: 0)
    monkeypatch.setattr("robots._shared.simulation.graphics._has_osmesa", lambda: True)
    assert "osmesa" in run("doctor", "--robot", "libero")[1]
    monkeypatch.setattr("robots._shared.simulation.graphics._has_osmesa", lambda: False)
    status, out, _ = run("doctor", "--robot", "libero")
    assert status == 3 and "apt-get install libegl1" in out


def test_a_call_imports_no_mcp_library_and_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "rpent_apps.cli", "call", "stop"]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "httpx2" in imported and not imported & {"fastmcp", "mcp", "mcp_types", "numpy"}
