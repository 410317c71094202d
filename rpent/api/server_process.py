"""Runs `rpent serve` as a child process, which ends when its standard input closes."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from typing import Any

from rpent.errors import BadInput, Fault
from rpent.rpc.directory import Listing, running_servers
from rpent.rpc.service import service_command

_POLL_S = 0.05


@contextlib.contextmanager
def served(robot: str, flags: Mapping[str, Any]) -> Iterator[Listing]:
    """Start a server, and yield its listing once it listens, or raise its error."""
    if "http" in flags:
        raise BadInput("launch chooses its own port. Use `rpent serve --http` and rpent.connect.")
    command = [*service_command("rpent_apps.cli"), "serve", *_words({"robot": robot, **flags})]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors,
        # In a session of its own, Ctrl-C in a notebook stops the motion and not the server.
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=errors, start_new_session=True
        ) as server,
    ):
        while not (own := [each for each in running_servers() if each.pid == server.pid]):
            if (status := server.poll()) is not None:
                errors.seek(0)
                kind = BadInput if status == BadInput.exit_status else Fault
                raise kind(errors.read().strip().removeprefix("rpent: "))
            time.sleep(_POLL_S)
        yield own[0]


def _words(flags: Mapping[str, Any]) -> Iterator[str]:
    for name, given in flags.items():
        flag = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                yield flag if value is True else f"{flag}={value}"
