"""A real LIBERO env process that tests share, and servers attached to it."""

import json
import os
import subprocess
import sys

from robots import libero
from robots.libero.options import LiberoOptions
from rpent.episode.env_process import load_task
from rpent.rpc.service import attach
from tests.support.processes import ROOT
from tests.support.served import serve

DEMO = LiberoOptions(suite="libero_object_swap", task=3, seed=10)
DEMO_FLAGS = ["--robot", "libero", "--suite", DEMO.suite, "--task", "3", "--seed", "10"]
MILK = ROOT / "examples" / "tasks" / "milk.bddl"
# Pixels of the demo scene's first agentview image.
SAUCE, BASKET, FLOOR = [236, 129], [269, 409], [450, 100]


class WarmEnv:
    """Starting the simulator takes seconds and resetting it does not, so tests reuse one."""

    def __init__(self, log):
        command = [sys.executable, "-m", "robots.libero.env_server", *DEMO.env_flags()]
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [*command, "--transport", "socket", "--parent-watch"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={k: v for k, v in os.environ.items() if not k.startswith("RPENT_")},
            )
        ready = json.loads(self.process.stdout.readline() or "{}")
        assert ready.get("event") == "transport_ready", log.read_text()
        self.address = f"socket://{ready['host']}:{ready['port']}"
        self.rpc = attach("env", self.address)

    def load(self, options=DEMO):
        """Begin a fresh episode, and return the flags that attach a server to it."""
        load_task(self.rpc, options)
        return ["--robot", "libero", *options.env_flags(), "--env-endpoint", self.address]

    def stop(self):
        self.rpc.close()
        self.process.communicate(timeout=20)


class TruthEnv:
    """Like `WarmEnv`, with the methods of `benchmarks.truth_env`."""

    def __init__(self, rpc):
        self.rpc = rpc

    def load(self, options=DEMO):
        load_task(self.rpc, options)

    def masks(self):
        return self.rpc.call("truth.masks", timeout_s=300)


def served(env, folder, options=DEMO, **settings):
    return serve(libero, env.rpc, folder, options, **settings)
