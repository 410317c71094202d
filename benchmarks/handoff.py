"""Right arm picks, hands over, left arm places: `python -m benchmarks.handoff --seeds 0 20`.

The agent is a script that knows only what the tools tell it over MCP. The operator is a second
MCP client, which judges by the simulator's own positions.
"""

from __future__ import annotations

import argparse
import asyncio
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Literal

from benchmarks.twin_judge import Call, Judge
from benchmarks.twin_trial import run_trial
from robots.dual_franka.options import DualFrankaOptions
from rpent.api.client import RobotClient
from rpent.errors import BadInput
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service


async def carry(agent: RobotClient, choice: int | None, env: RpcClient, claims: Judge) -> str:
    """Take piece number `choice` to the basket, or every piece. Says how it went.

    `env` serves only to judge the results.
    """
    mishaps = []

    async def do(tool: str, **arguments: Any) -> bool:
        before = env.call("truth.look")
        result = (await agent.call(tool, arguments, images=False)).data["log"]["result"]
        mishaps.extend(
            claims.judge(Call(tool, arguments, result, before, env.call("truth.look")), env)
        )
        if not result["reached"]:
            mishaps.append(f"{tool} ended with {result['stop_reason']} in {result.get('phase')}")
        return bool(result["holding"])

    seen = (await agent.call("view_scene", images=False)).data["things"]
    basket, *pieces = sorted(seen, key=lambda thing: -thing["size"][0] * thing["size"][1])
    try:
        for piece in pieces if choice is None else [pieces[choice % len(pieces)]]:
            if await do("pick", arm="right", id=piece["id"]) and await do("handoff"):
                await do("place", arm="left", id=basket["id"])
    except BadInput as error:
        mishaps.append(str(error))
    return "; ".join(mishaps) or "every motion reached its goal"


def verdict(env: RpcClient, whole_desk: bool) -> tuple[bool, str]:
    truth = env.call("truth.pieces")
    inside = [name for name, piece in truth.items() if piece["in_basket"]]
    note = f"in the basket: {', '.join(inside) or 'nothing'}"
    return len(inside) == (len(truth) if whole_desk else 1), note


async def trial(
    env: RpcClient,
    seed: int,
    folder: Path,
    whole_desk: bool = False,
    depth_noise: Literal["d455"] | None = None,
    claims: Judge | None = None,
) -> bool:
    options = DualFrankaOptions(task_id=1, seed=seed, depth_noise=depth_noise)
    script = partial(carry, choice=None if whole_desk else seed, env=env, claims=claims or Judge())
    return await run_trial(env, options, folder, script, partial(verdict, env, whole_desk))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 20], metavar=("FROM", "BELOW"))
    parser.add_argument("--whole-desk", action="store_true", help="carry all five pieces")
    parser.add_argument("--depth-noise", choices=["d455"])
    parser.add_argument("--output-dir", type=Path, help="keep the run folders here")
    flags, claims = parser.parse_args(), Judge()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Service("env", "benchmarks.twin_truth_env", [], Path(scratch, "env.log")) as service,
    ):
        env, root = service.connect(), flags.output_dir or Path(scratch)
        solved = [
            asyncio.run(
                trial(env, seed, root / f"seed_{seed}", flags.whole_desk, flags.depth_noise, claims)
            )
            for seed in range(*flags.seeds)
        ]
    print(f"Solved {sum(solved)} of {len(solved)}.\n{claims.table()}")


if __name__ == "__main__":
    main()
