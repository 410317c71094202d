"""Builds packages, and installs them as a user does: into a clean environment, away from here."""

import contextlib
import os
import shutil
import subprocess
import sys

import pytest
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from rpent.api.client import RobotClient
from tests.support.processes import ROOT

PINNED = ("--constraint", ROOT / "requirements/test.txt")
"""The versions that `make setup` has left in uv's cache."""
_UV = shutil.which("uv") or shutil.which("uv", path=ROOT / ".uv/bin")


def uv(*words):
    if _UV is None:
        pytest.skip("There is no uv. `make setup` installs it.")
    done = subprocess.run([_UV, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def built_wheel(project, folder):
    """uv builds the sdist, and the wheel from that."""
    uv("build", "--no-build-isolation", "--python", sys.executable, "--out-dir", folder, project)
    return next(folder.glob("*.whl"))


class Installation:
    """A new environment. Its commands run in `home`, with none of our variables."""

    def __init__(self, home, *requirements):
        self.home = home
        self.bin = home / "env/bin"
        self.variables = {"HOME": str(home), "PATH": f"{self.bin}:{os.defpath}", "LANG": "C.UTF-8"}
        uv("venv", "--python", sys.executable, self.bin.parent)
        self.install(*requirements)
        self.site = next(home.glob("env/lib/*/site-packages"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """pytest would keep it, and LIBERO's files are 2 GB where they cannot be linked."""
        shutil.rmtree(self.home)

    def install(self, *requirements):
        uv("pip", "install", "--python", self.bin / "python", *requirements)

    def run(self, program, *words):
        command = [self.bin / program, *map(str, words)]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=self.home, env=self.variables
        )

    @contextlib.contextmanager
    def started(self, program, *words):
        place = {"cwd": self.home, "env": self.variables}
        command = [self.bin / program, *words]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **place) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.asynccontextmanager
    async def serving(self, *flags):
        """An MCP client of `rpent serve` on stdio."""
        command, words = str(self.bin / "rpent"), ["serve", *flags]
        transport = StdioTransport(command, words, self.variables, str(self.home), keep_alive=False)
        async with Client(transport, init_timeout=180) as mcp:
            yield RobotClient(mcp)
