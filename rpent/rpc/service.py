"""Starts and supervises a service process, or attaches to a running one by its address."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from rpent.errors import BadInput, Fault, from_kind
from rpent.installation import ROOT
from rpent.rpc.access import SERVICE_TOKEN_VARIABLE, environment_without_secrets, new_token
from rpent.rpc.client import RpcClient
from rpent.rpc.endpoint import Endpoint
from rpent.version import PACKAGES

STARTUP_TIMEOUT_S = 300.0
EXIT_TIMEOUT_S = 4.0


def attach(name: str, address: str) -> RpcClient:
    """Connect to a service that someone else runs."""
    client = RpcClient(name, Endpoint.parse(address), os.environ.get(SERVICE_TOKEN_VARIABLE))
    client.handshake()
    return client


def service_command(module: str, python: str | None = None) -> list[str]:
    """The command that runs `module`, in an interpreter that need not have this project."""
    bootstrap = Path(__file__).resolve().with_name("bootstrap.py")
    return [python or sys.executable, str(bootstrap), _lent_folders(module), module]


class Service:
    """A child process that serves RPC on loopback and ends when this process does."""

    def __init__(
        self, name: str, module: str, flags: Sequence[str], log: Path, python: str | None = None
    ) -> None:
        """Start `module` and return at once. `connect` waits for it."""
        self.name = name
        self._log = log
        self._token = new_token()
        self._client: RpcClient | None = None
        command = [*service_command(module, python), *flags]
        command += ["--transport", "socket", "--parent-watch", "--token-stdin"]
        with log.open("ab") as errors:
            try:
                # In its own session, Ctrl-C does not end it before the last step is recorded.
                self.process = subprocess.Popen(
                    command,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=environment_without_secrets(),
                    start_new_session=True,
                )
            except OSError as error:
                raise BadInput(
                    f"Cannot run {command[0]} for the {name} service: {error}"
                ) from error
        assert self.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{self._token}\n".encode())

    def __enter__(self) -> Service:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def connected(self) -> bool:
        """Whether `connect` has ever worked."""
        return self._client is not None

    def connect(self) -> RpcClient:
        """Wait for the ready line and the health check."""
        if self._client is None:
            client = RpcClient(self.name, self._await_endpoint(), self._token)
            client.handshake()
            self._client = client
        return self._client

    def stop(self) -> None:
        if self._client is not None:
            self._client.close()
        assert self.process.stdin is not None
        self.process.stdin.close()
        try:
            self.process.wait(EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _await_endpoint(self) -> Endpoint:
        assert self.process.stdout is not None
        timer = threading.Timer(STARTUP_TIMEOUT_S, self.process.kill)
        timer.daemon = True
        timer.start()
        with self.process.stdout as lines, contextlib.ExitStack() as cleanup:
            cleanup.callback(timer.cancel)
            for line in lines:
                if not line.startswith(b'{"event"'):
                    continue
                event = json.loads(line)
                if event["event"] == "transport_ready":
                    return Endpoint(event["kind"], event["host"], event["port"])
                if event["event"] == "startup_error":
                    raise from_kind(event["kind"], event["error"])
            late = timer.finished.is_set()
        how = f"within {STARTUP_TIMEOUT_S:g} s" if late else f"(exit {self.process.wait()})"
        last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise Fault(f"The {self.name} service did not start {how}: {last} Its log is {self._log}.")


def _lent_folders(module: str) -> str:
    folders, package = dict.fromkeys(PACKAGES, str(ROOT)), module.partition(".")[0]
    if package not in folders and (spec := importlib.util.find_spec(package)) and spec.origin:
        folders[package] = str(Path(spec.origin).parents[bool(spec.submodule_search_locations)])
    return json.dumps(folders)
