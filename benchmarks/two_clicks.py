"""How often `pick` and `place` solve an Object task: `python -m benchmarks.two_clicks`.

The simulator chooses the two pixels. The tools get nothing else.
"""

from __future__ import annotations

import asyncio
import itertools
import tempfile
from pathlib import Path

from fastmcp import Client

from benchmarks import truth_env
from mcp_servers.agent import agent_server
from robots import libero
from robots.libero.options import LiberoOptions
from rpent.api.client import RobotClient
from rpent.episode.env_process import load_task
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import BadInput
from rpent.rpc.client import RpcClient

SUITES = ("libero_object_swap", "libero_object_task")
SEEDS = (10, 11, 12)


async def attempt(env: RpcClient, options: LiberoOptions, folder: Path) -> bool:
    load_task(env, options)
    thing, basket = env.call("truth.clicks")
    with Episode(libero.get_env_spec(), options, folder, env=env) as episode:
        async with Client(agent_server(Gate(episode, libero.get_toolkit()), "")) as mcp:
            robot = RobotClient(mcp)
            try:
                await robot.call("pick", {"point": thing}, images=False)
                reply = await robot.call("place", {"point": basket, "step": 0}, images=False)
                ending = reply.data["log"]["result"]["stop_reason"]
            except BadInput as error:
                ending = str(error)
    print(f"{options.tag()}: {ending}, {episode.run.action_count} control steps", flush=True)
    return episode.success


async def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        truth_env.start(Path(scratch, "env.log")) as service,
    ):
        solved = []
        for suite, task, seed in itertools.product(SUITES, range(10), SEEDS):
            options = LiberoOptions(suite=suite, task=task, seed=seed)
            solved.append(await attempt(service.connect(), options, Path(scratch, options.tag())))
    print(f"Solved {sum(solved)} of {len(solved)}.")


if __name__ == "__main__":
    asyncio.run(main())
