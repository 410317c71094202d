"""The ARX X5's twin for tests, and the calls that solve its pick task."""

import contextlib
import io

import numpy as np
from fastmcp import Client
from PIL import Image

from benchmarks.arx_blocks import calls_for
from bridges.client import RobotClient
from mcp_servers.agent import agent_server
from prompts import episode_prompt
from robots import arx_x5
from robots.arx_x5.options import ArxOptions
from robots.arx_x5.tasks import PICK
from rpent.episode import Episode
from rpent.gate import Gate
from rpent.rpc.service import Service
from tests.support.libero import Served


def decoded(image):
    return np.asarray(Image.open(io.BytesIO(image))) if isinstance(image, bytes) else image


def lifting_calls(head):
    """The (tool, arguments) that lift the red block, given the first head image: RGB or JPEG."""
    return calls_for(PICK, decoded(head))


@contextlib.contextmanager
def twin_env(folder):
    """The twin's env process, which also answers `truth.objects`."""
    service = Service("env", "benchmarks.arx_truth_env", [], folder / "env.log")
    try:
        yield service.connect()
    finally:
        service.stop()


@contextlib.asynccontextmanager
async def served(env, folder, **flags):
    """A fresh episode's server in this process, and an MCP client of it."""
    options = ArxOptions(**flags)
    env.call("env.load", **options.task_fields())
    with Episode(arx_x5.get_env_spec(), options, folder, env=env) as episode:
        server = agent_server(Gate(episode, arx_x5.get_toolkit()), episode_prompt(episode))
        async with Client(server) as mcp:
            yield Served(episode, RobotClient(mcp))
