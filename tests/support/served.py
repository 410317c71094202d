"""A fresh episode's server in this process, and an MCP client of it."""

import contextlib
from dataclasses import dataclass

from fastmcp import Client

from mcp_servers.agent import agent_server
from prompts import episode_prompt
from rpent.api.client import RobotClient
from rpent.episode.env_process import load_task
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate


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
async def serve(robot, env, folder, options, **settings):
    load_task(env, options)
    with Episode(robot.get_env_spec(), options, folder, env=env, **settings) as episode:
        server = agent_server(Gate(episode, robot.get_toolkit()), episode_prompt(episode))
        async with Client(server) as mcp:
            yield Served(episode, RobotClient(mcp))
