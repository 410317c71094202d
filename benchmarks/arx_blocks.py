"""Lifts and stacks a block on the ARX X5's twin: `python -m benchmarks.arx_blocks --seeds 0 20`.

The agent is a script that knows only what the tools tell it over MCP. It clicks on the colours that
the instruction names, in the head camera's first image. The twin's own check gives the outcome.
"""

from __future__ import annotations

import argparse
import asyncio
import io
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from fastmcp import Client
from numpy.typing import NDArray
from PIL import Image

from mcp_servers.agent import agent_server
from prompts import episode_prompt
from robots import arx_x5
from robots.arx_x5.options import ArxOptions
from robots.arx_x5.tasks import PICK, STACK
from rpent.api.client import RobotClient
from rpent.episode.env_process import load_task
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import BadInput
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service

Call = tuple[str, dict[str, Any]]


def pixel_of(colour: str, head: NDArray[np.uint8]) -> list[int]:
    """The middle of what is red, green or blue."""
    channels, index = head.astype(int), ["red", "green", "blue"].index(colour)
    lead = channels[..., index] - np.delete(channels, index, axis=-1).max(axis=-1)
    return [round(value) for value in np.median(np.argwhere(lead > 50), axis=0)]


def calls_for(task_id: int, head: NDArray[np.uint8]) -> list[Call]:
    """What solves a task, with the arm that is on the objects' side."""
    red = pixel_of("red", head)
    side = np.mean([pixel_of(colour, head)[1] for colour in ("red", "green", "blue")])
    arm = "left" if side < head.shape[1] / 2 else "right"
    calls: list[Call] = [("pick", {"arm": arm, "point": red})]
    if task_id == STACK:
        calls.append(("place", {"arm": arm, "point": pixel_of("blue", head), "step": 0}))
    return calls


@dataclass(frozen=True)
class Trial:
    """The outcome of one episode with the blocks."""

    solved: bool
    steps: int
    error_m: float
    """How far segment puts the middle of the red block's top from where it is."""


async def trial(env: RpcClient, options: ArxOptions, folder: Path) -> Trial:
    load_task(env, options)
    truth = env.call("truth.objects")["red_block"]
    top = np.add(truth["centre"], [0, 0, truth["halves"][2]])
    with Episode(arx_x5.get_env_spec(), options, folder, env=env) as episode:
        server = agent_server(Gate(episode, arx_x5.get_toolkit()), episode_prompt(episode))
        async with Client(server) as mcp:
            agent = RobotClient(mcp)
            view = await agent.call("view_env_state")
            head = np.asarray(Image.open(io.BytesIO(view.images[0])))
            seen = await agent.call("segment", {"point": pixel_of("red", head)}, images=False)
            said = [await _tell(agent, call) for call in calls_for(options.task_id, head)]
    done = Trial(episode.success, episode.run.action_count, math.dist(seen.data["world_xyz"], top))
    print(f"task {options.task_id}, seed {options.seed}: {done}; {'; '.join(said)}", flush=True)
    return done


async def _tell(agent: RobotClient, call: Call) -> str:
    try:
        result = (await agent.call(*call, images=False)).data["log"]["result"]
    except BadInput as error:
        return str(error)
    return f"{call[0]} {result['stop_reason']}, holding {result.get('holding')}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 20], metavar=("FROM", "BELOW"))
    parser.add_argument("--tasks", type=int, nargs="+", default=[PICK, STACK])
    parser.add_argument("--contract", choices=["xpolicylab", "native"], default="xpolicylab")
    parser.add_argument("--output-dir", type=Path, help="keep the run folders here")
    flags = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Service("env", "benchmarks.arx_truth_env", [], Path(scratch, "env.log")) as service,
    ):
        env, root = service.connect(), flags.output_dir or Path(scratch)
        for task in flags.tasks:
            trials = []
            for seed in range(*flags.seeds):
                options = ArxOptions(task_id=task, seed=seed, contract=flags.contract)
                trials.append(asyncio.run(trial(env, options, root / f"t{task}_s{seed}")))
            _summarise(task, trials)


def _summarise(task: int, trials: list[Trial]) -> None:
    errors = [1000 * each.error_m for each in trials]
    solved, steps = sum(each.solved for each in trials), [each.steps for each in trials]
    print(
        f"Task {task}: solved {solved} of {len(trials)}, in a median of {np.median(steps):g} steps."
        f" segment was off by a median of {np.median(errors):.1f} mm, {max(errors):.1f} at most."
    )


if __name__ == "__main__":
    main()
