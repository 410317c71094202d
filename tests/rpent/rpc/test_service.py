import contextlib
import json
import signal
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from rpent.errors import BadInput, Fault, Refused
from rpent.rpc.service import Service, attach
from tests.support.processes import environment, has_ended, wait_until

MODULE = "tests.support.probe_service"


@contextlib.contextmanager
def probe(folder, *flags, python=None):
    service = Service("probe", MODULE, flags, folder / "probe.log", python)
    try:
        yield service
    finally:
        service.stop()


def test_a_service_gets_its_token_by_pipe_and_no_keys(tmp_path, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "RPENT_TOKEN"):
        monkeypatch.setenv(name, "dummy-secret")
    monkeypatch.setenv("LIBERO_TYPE", "pro")
    with probe(tmp_path) as service:
        client = service.connect()
        seen = client.call("environment")
        assert client.endpoint.host == "127.0.0.1"
        with pytest.raises(Refused, match="token"):
            attach("probe", str(client.endpoint))
    leaked = [name for name, value in seen.items() if value in ("dummy-secret", service._token)]
    assert not leaked
    assert service._token not in " ".join(service.process.args)
    assert seen["LIBERO_TYPE"] == "pro"
    assert service.process.returncode == 0
    assert "chatter" in (tmp_path / "probe.log").read_text()


def test_another_interpreter_needs_only_numpy(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    other = tmp_path / "other python"
    venv.create(other, symlinks=True)
    packages = next(other.glob("lib/*/site-packages"))
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)
    with probe(tmp_path, python=str(other / "bin/python")) as service:
        assert service.connect().call("prefix") == str(other)


def test_a_missing_interpreter_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"Cannot run .*nowhere"):
        Service("probe", MODULE, [], tmp_path / "probe.log", str(tmp_path / "nowhere"))


@pytest.mark.parametrize(
    ("start", "error", "words"),
    [
        ("refuse", BadInput, "^There is no such task.$"),
        ("crash", Fault, r"probe service did not start \(exit 1\): RuntimeError: no device"),
        ("hang", Fault, "probe service did not start within 1 s"),
    ],
)
def test_a_failed_start_says_why(tmp_path, monkeypatch, start, error, words):
    if start == "hang":
        monkeypatch.setattr("rpent.rpc.service.STARTUP_TIMEOUT_S", 1)
    with probe(tmp_path, "--start", start) as service, pytest.raises(error, match=words):
        service.connect()


@pytest.mark.parametrize("start", ["serve", "hang"])
def test_a_service_dies_with_its_parent(tmp_path, start):
    log = tmp_path / "probe.log"
    script = f"""
from pathlib import Path
from rpent.rpc.service import Service
service = Service("probe", {MODULE!r}, ["--start", {start!r}], Path({str(log)!r}))
print(service.process.pid, flush=True)
service.connect()
service.process.wait()
"""
    command, variables = [sys.executable, "-c", script], environment(PYTHONUNBUFFERED="1")
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as parent:
        child = int(parent.stdout.readline())
        wait_until(lambda: "chatter" in log.read_text())
        assert not has_ended(child)
        parent.kill()
    wait_until(lambda: has_ended(child))


def test_a_frozen_service_is_reported_and_can_be_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("rpent.rpc.service.EXIT_TIMEOUT_S", 0.2)
    with probe(tmp_path) as service:
        client = service.connect()
        monkeypatch.setattr("rpent.rpc.client.SILENCE_S", 0.1)
        monkeypatch.setattr("rpent.rpc.client.PROBE_TIMEOUT_S", 0.3)
        service.process.send_signal(signal.SIGSTOP)
        with pytest.raises(Fault, match=r"probe service .* has stopped answering"):
            client.call("prefix", timeout_s=500)
    assert service.process.returncode == -signal.SIGKILL


def test_a_service_run_by_hand_announces_itself_and_shuts_down(monkeypatch):
    monkeypatch.setenv("RPENT_SERVICE_TOKEN", "a-token-for-tests")
    command = [sys.executable, "-m", MODULE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as process:
        try:
            ready = json.loads(process.stdout.readline())
            port = ready.pop("port")
            assert ready == {"event": "transport_ready", "kind": "http", "host": "127.0.0.1"}
            assert attach("probe", f"127.0.0.1:{port}").call("shutdown") == {"ok": True}
            assert process.wait(60) == 0
        finally:
            process.kill()
