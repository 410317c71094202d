"""A real LIBERO env process that tests share, and servers attached to it."""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass

from fastmcp import Client

from bridges.client import RobotClient
from mcp_servers.agent import agent_server
from prompts import episode_prompt
from robots import libero
from robots.libero.options import LiberoOptions
from rpent.episode import Episode
from rpent.gate import Gate
from rpent.rpc.service import attach

DEMO = LiberoOptions(suite="libero_object_swap", task=3, seed=10)
DEMO_FLAGS = ["--robot", "libero", "--suite", DEMO.suite, "--task", "3", "--seed", "10"]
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
        self.rpc.call("env.load", timeout_s=120, watch=False, **options.task_fields())
        return ["--robot", "libero", *options.env_flags(), "--env-endpoint", self.address]

    def stop(self):
        self.rpc.close()
        self.process.communicate(timeout=20)


class TruthEnv:
    """Like `WarmEnv`, with the methods of `benchmarks.truth_env`."""

    def __init__(self, rpc):
        self.rpc = rpc

    def load(self, options=DEMO):
        self.rpc.call("env.load", timeout_s=300, watch=False, **options.task_fields())

    def masks(self):
        return self.rpc.call("truth.masks", timeout_s=300)


@dataclass
class Served:
    episode: Episode
    client: RobotClient

    async def data(self, tool, **arguments):
        """A tool's JSON, with nothing rendered that the tool does not need."""
        return (await self.client.call(tool, arguments, images=False)).data

    async def result(self, tool, **arguments):
        """A moving tool's own result."""
        return (await self.data(tool, **arguments))["log"]["result"]


@contextlib.asynccontextmanager
async def served(env, folder, options=DEMO, **settings):
    """A fresh episode's server in this process, and an MCP client of it."""
    env.load(options)
    with Episode(libero.get_env_spec(), options, folder, env=env.rpc, **settings) as episode:
        server = agent_server(Gate(episode, libero.get_toolkit()), episode_prompt(episode))
        async with Client(server) as mcp:
            yield Served(episode, RobotClient(mcp))
