"""Runs the `rpent` command of this checkout, and waits on other processes."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
RPENT = [sys.executable, "-m", "rpent_apps.cli"]
PATIENCE_S = 180


def environment(**more):
    return {**os.environ, "PYTHONPATH": str(ROOT), **more}


def rpent(*words, **variables):
    command = [*RPENT, *map(str, words)]
    return subprocess.run(
        command, capture_output=True, text=True, env=environment(**variables), timeout=400
    )


@contextlib.contextmanager
def started(*words, first="", **variables):
    """`rpent` in the background with all three streams piped. It is killed if it outlives us.

    `first` is Python code to run in that process, before the command.
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    code = f"{first}\nimport sys, rpent_apps.cli\nsys.exit(rpent_apps.cli.main())"
    command = [*([sys.executable, "-c", code] if first else RPENT), *map(str, words)]
    # Tests that a shell starts in the background ignore Ctrl-C, and so would their children.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, text=True, env=environment(**variables), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def url_of(server):
    """Wait until `rpent serve --http` says where it serves."""
    said = ""
    for line in server.stderr:
        if match := re.search(r"Serving .* on (http\S+/mcp)", line):
            return match[1]
        said += line
    raise AssertionError(said)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return value


async def until(condition):
    return await asyncio.to_thread(wait_until, condition)


def has_ended(pid):
    """Whether a process is gone, or only waits to be reaped."""
    found = Path(f"/proc/{pid}/stat")
    try:
        return found.read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True
