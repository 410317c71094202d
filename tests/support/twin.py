"""A Franka twin behind real servers, with an agent's client and an operator's."""

import contextlib
import json
from dataclasses import dataclass

from mcp_servers.agent import agent_server
from mcp_servers.listener import Listener
from prompts import episode_prompt
from rpent.api.client import RobotClient, connected
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.registry import load_robot
from tests.support.served import Served

# It would take a thousand control steps, so something else always ends it.
LONG_MOVE = {"arm": "right", "xyz": [0.7, -0.4, 0.2], "step_clip": 0.001, "max_steps": 1000}


@dataclass
class Overseen(Served):
    operator: RobotClient
    url: str
    listener: Listener

    async def tell(self, tool, **arguments):
        """Call one of the operator's tools."""
        return (await self.operator.call(tool, arguments, images=False)).data

    async def ask(self):
        """Open a request for a verdict, and return its id."""
        return (await self.data("request_operator_verdict", wait_s=0))["request_id"]

    async def judge(self, answer):
        """The agent asks, the operator answers, and the agent hears it."""
        await self.tell("answer_request", request_id=await self.ask(), answer=answer)
        return await self.data("request_operator_verdict", wait_s=0)

    def operator_events(self):
        return json.loads((self.episode.run.folder / "operator_events.json").read_text())


def twin_episode(env, folder, task_id=1, seed=0, simulated=True, **flags):
    env.call("test.begin", task_id, seed, simulated)
    return attached_episode(env, folder, task_id, seed, simulated, **flags)


def attached_episode(env, folder, task_id=1, seed=0, simulated=True, robot="dual_franka", **flags):
    spec = load_robot(robot).get_env_spec()
    if not simulated:
        example = spec.options.backends.read(None).example
        flags |= {"robot_config": example, "env_endpoint": str(env.endpoint)}
    return Episode(spec, spec.options(task_id=task_id, seed=seed, **flags), folder, env=env)


@contextlib.asynccontextmanager
async def overseen(episode, robot=None):
    robot = robot or load_robot(episode.spec.name)
    with episode:
        episode.wait_ready()
        gate, listener = Gate(episode, robot.get_toolkit()), Listener()
        async with (
            listener.open(
                agent_server(gate, episode_prompt(episode)), gate, episode.spec.name
            ) as url,
            connected(url) as agent,
            connected(url, operator=True) as operator,
        ):
            yield Overseen(episode, agent, operator, url, listener)


def twin(env, folder, **task):
    return overseen(twin_episode(env, folder, **task))
