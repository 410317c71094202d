"""One episode on a Franka twin, with an MCP client for the agent and another for the operator."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from mcp_servers.agent import agent_server
from mcp_servers.listener import Listener
from prompts import episode_prompt
from robots._shared.franka.options import CellOptions
from rpent.api.client import RobotClient, connected
from rpent.episode.env_process import load_task
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.registry import load_robot
from rpent.rpc.client import RpcClient

Verdict = Callable[[], tuple[bool, str]]
"""Whether the simulator has the task solved, and a note on what it shows."""


async def judge(operator: RobotClient, verdict: Verdict) -> None:
    """Wait for the agent's request, and answer it."""
    while not (request := (await operator.call("view_status", {"wait_s": 30})).data["request"]):
        pass
    solved, note = verdict()
    answer = {"answer": "success" if solved else "failure", "note": note}
    await operator.call("answer_request", {"request_id": request["id"], **answer})


async def run_trial(
    env: RpcClient,
    options: CellOptions,
    folder: Path,
    script: Callable[[RobotClient], Awaitable[str]],
    verdict: Verdict,
) -> bool:
    """`script` plays the agent, and says how it went. Returns the outcome that the server wrote."""
    robot, listener = load_robot(options.robot_name), Listener()
    load_task(env, options)
    with Episode(robot.get_env_spec(), options, folder, env=env) as episode:
        gate = Gate(episode, robot.get_toolkit())
        server = agent_server(gate, episode_prompt(episode))
        async with (
            listener.open(server, gate, options.robot_name) as url,
            connected(url) as agent,
            connected(url, operator=True) as operator,
        ):
            summary = await script(agent)
            judging = asyncio.create_task(judge(operator, verdict))
            said = (await agent.call("request_operator_verdict", {"wait_s": 200})).data
            await judging
            await agent.call("finish", {"status": said["verdict"], "summary": summary})
    outcome = f"{said['verdict']}; {said['notes']}; {episode.run.action_count} steps; {summary}"
    print(f"seed {options.seed}: {outcome}", flush=True)
    return episode.success
