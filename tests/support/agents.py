"""Runs the real agent clients with an empty environment, a fresh home and dummy keys."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

from tests.support.libero import BASKET, DEMO, SAUCE
from tests.support.marks import slow
from tests.support.processes import ROOT
from tests.support.scripted_model import ScriptedReply, calls

RPENT = [sys.executable, "-P", "-m", "rpent_apps.cli"]
PLANNERS = {
    "claude_code": ["--planner", "claude_code", "--model", "claude-sonnet-4-5"],
    "codex": ["--planner", "codex"],
    "anthropic": ["--planner", "api", "--model", "anthropic:claude-sonnet-4-5"],
    "openai": ["--planner", "api", "--model", "openai:gpt-5.5"],
    "openai-chat": ["--planner", "api", "--model", "openai-chat:gpt-5.2"],
}
CLIENTS = ["claude_code", "codex", "openai"]
"""One planner for each client library."""
SOLUTION = [
    ScriptedReply("The sauce is on the left.", [("pick", {"point": SAUCE})]),
    calls("place", point=BASKET, step=0),
    calls("finish", status="success", summary="It is in the basket."),
    ScriptedReply("Done."),
]
GIVE_UP = [calls("finish", status="failure", summary="I stop here."), ScriptedReply("Stopped.")]
SLOW_ARM = """
import time
from rpent.episode.context import Context
tick = Context.tick
Context.tick = lambda *arguments: time.sleep(0.1) or tick(*arguments)
"""
"""Code that makes a control step take a tenth of a second on any machine."""


def clients(first):
    """`CLIENTS`, with all but this one left to `make test-all`."""
    return [first, *slow(*(name for name in CLIENTS if name != first))]


# A fresh home would compile each scene again.
_CACHE = os.environ.get("RPENT_CACHE_DIR", str(Path.home() / ".cache/rpent"))
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}


class User:
    """Someone with a new account, in an empty project folder."""

    def __init__(self, folder):
        self.home, self.project, self.out = folder / "home", folder / "项目 one", folder / "run"
        for each in (self.home, self.project, folder / "tmp"):
            each.mkdir()
        self.env = {"PATH": os.defpath, "LANG": "C.UTF-8", "PYTHONPATH": str(ROOT), **_QUIET}
        self.env |= {"HOME": str(self.home), "TMPDIR": str(folder / "tmp")}
        self.env |= {"OMP_NUM_THREADS": "1", "TEST_MARK": uuid.uuid4().hex}
        self.env |= {"RPENT_CACHE_DIR": _CACHE, "SIGLIP_CHECKPOINT_PATH": ""}

    def uses(self, model):
        self.env |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": model.url}
        self.env |= {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{model.url}/v1"}

    def start(self, *command):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a network namespace"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        words = list(map(str, command))
        return subprocess.Popen(
            words, env=self.env, cwd=self.project, text=True, start_new_session=True, **pipes
        )

    def start_run(self, *flags, first=""):
        """`first` is Python code to run in that process, before the command."""
        code = f"{first}\nimport sys, rpent_apps.cli\nsys.exit(rpent_apps.cli.main())"
        return self.start(sys.executable, "-c", code, "run", *flags, "--output-dir", self.out)

    def wait(self, process, status):
        """The output of a command that must end with `status` and leave no process behind."""
        output = "".join(process.communicate(timeout=300))
        assert process.returncode == status, output
        assert "Traceback" not in output, output
        deadline = time.monotonic() + 15
        while left := list(self.processes()):
            assert time.monotonic() < deadline, f"processes {left} are still running"
            time.sleep(0.05)
        return output

    def run(self, *flags, status, first=""):
        return self.wait(self.start_run(*flags, first=first), status)

    def transcript(self):
        return json.loads((self.out / f"transcript_{DEMO.tag()}.json").read_text())

    def processes(self):
        """The environment of each live process that this user's commands started, by id."""
        found = {}
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if self.env["TEST_MARK"] in (text := path.read_text(errors="replace")):
                    found[int(path.parent.name)] = text
        return found

    def leave(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
