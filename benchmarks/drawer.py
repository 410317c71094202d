"""The single Franka's task 1: `python -m benchmarks.drawer --seeds 0 10 --depth-noise d455`.

A script opens the drawer, puts the red and the yellow thing in it, and shuts it. It knows only what
the tools tell it over MCP. The operator judges by the simulator's own positions.
"""

from __future__ import annotations

import argparse
import asyncio
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Literal

from benchmarks.twin_trial import run_trial
from robots.franka.options import FrankaOptions
from rpent.api.client import RobotClient
from rpent.errors import BadInput
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service

WANTED = {"red": "red_block", "yellow": "yellow_sponge"}
SHUT_M = 0.01


async def tidy(agent: RobotClient) -> str:
    mishaps = []

    async def do(tool: str, **arguments: Any) -> dict[str, Any]:
        reply = await agent.call(tool, arguments, images=False)
        result: dict[str, Any] = reply.data["log"]["result"]
        if not result["reached"]:
            mishaps.append(f"{tool} ended with {result['stop_reason']}")
        return result

    things = (await agent.call("view_scene", images=False)).data["things"]
    parts = [part for thing in things for part in thing.get("parts", ())]
    if not (drawers := [part["id"] for part in parts if part["kind"] == "drawer"]):
        return "no drawer was seen"
    try:
        await do("open_part", id=drawers[0])
        for thing in (thing for thing in things if thing["colour"] in WANTED):
            if (await do("pick", id=thing["id"]))["holding"]:
                await do("place", id=drawers[0], relation="in")
        await do("close_part", id=drawers[0])
    except BadInput as error:
        mishaps.append(str(error))
    return "; ".join(mishaps) or "every motion reached its goal"


def verdict(env: RpcClient) -> tuple[bool, str]:
    things, opened = env.call("truth.things"), env.call("truth.drawer")["opened_m"]
    inside = {name for name, thing in things.items() if thing["in_drawer"]}
    fallen = {name for name, thing in things.items() if not thing["upright"]} - inside
    note = f"in the drawer: {', '.join(sorted(inside)) or 'nothing'}, open by {opened:z.3f} m"
    note += f", knocked over: {', '.join(sorted(fallen))}" * bool(fallen)
    return inside == set(WANTED.values()) and opened < SHUT_M and not fallen, note


async def trial(
    env: RpcClient, seed: int, folder: Path, depth_noise: Literal["d455"] | None = None
) -> bool:
    options = FrankaOptions(task_id=1, seed=seed, depth_noise=depth_noise)
    return await run_trial(env, options, folder, tidy, partial(verdict, env))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], metavar=("FROM", "BELOW"))
    parser.add_argument("--depth-noise", choices=["d455"])
    parser.add_argument("--output-dir", type=Path, help="keep the run folders here")
    flags, seeds = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        root, log = flags.output_dir or Path(scratch), Path(scratch, "env.log")
        with Service("env", "benchmarks.twin_truth_env", ["--robot=franka"], log) as service:
            env = service.connect()
            for seed in range(*flags.seeds):
                seeds.append(asyncio.run(trial(env, seed, root / str(seed), flags.depth_noise)))
    print(f"Solved {sum(seeds)} of {len(seeds)}.")


if __name__ == "__main__":
    main()
