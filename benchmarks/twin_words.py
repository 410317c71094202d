"""Typed sentences on the single Franka's twin: `python -m benchmarks.twin_words --seeds 0 10`.

`--planner local` carries each out, with a D455's depth noise. An operator client gives the verdict,
from the simulator's own positions.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.drawer import SHUT_M
from benchmarks.twin_trial import judge
from bridges.planners.flags import PlannerFlags
from bridges.runner import Outcome, run_episode
from robots import franka
from robots.franka.options import FrankaOptions
from rpent.api.client import connected
from rpent.episode.env_process import load_task
from rpent.episode.models import Models
from rpent.errors import RpentError
from rpent.rpc.client import RpcClient
from rpent.rpc.directory import running_servers
from rpent.rpc.service import Service

Things = dict[str, dict[str, Any]]


def _rests_on(things: Things, upper: str, lower: str) -> bool:
    middles = (things[name]["centre"][:2] for name in (upper, lower))
    return things[upper]["touches"] == [lower] and math.dist(*middles) < 0.05


SENTENCES: dict[str, Callable[[Things], bool]] = {
    "Drop the red block into the blue bowl.": lambda things: _rests_on(
        things, "red_block", "blue_bowl"
    ),
    "Could you stand the green can on the plate?": lambda things: (
        _rests_on(things, "green_can", "white_plate") and things["green_can"]["upright"]
    ),
    "Stow the yellow sponge in the drawer, and shut it afterwards.": lambda things: things[
        "yellow_sponge"
    ]["in_drawer"],
}


def verdict(env: RpcClient, sentence: str) -> tuple[bool, str]:
    things, opened = env.call("truth.things"), env.call("truth.drawer")["opened_m"]
    fallen = [
        name for name, thing in things.items() if not (thing["upright"] or thing["in_drawer"])
    ]
    # A block may lie any way up in a bowl.
    fallen = [name for name in fallen if things[name]["touches"] != ["blue_bowl"]]
    met = SENTENCES[sentence](things)
    note = f"goal met: {met}, drawer open by {opened:z.3f} m, knocked over: {fallen}"
    return met and opened < SHUT_M and not fallen, note


async def operate(url: str, env: RpcClient, sentence: str) -> None:
    with contextlib.suppress(RpentError):
        async with connected(url, operator=True) as operator:
            await judge(operator, lambda: verdict(env, sentence))


async def trial(env: RpcClient, options: FrankaOptions, models: Models, folder: Path) -> Outcome:
    load_task(env, options)
    flags = PlannerFlags(planner="local")
    running = asyncio.create_task(
        asyncio.to_thread(run_episode, franka, options, flags, folder, env=env, models=models)
    )
    while not (url := _url_of(folder)) and not running.done():
        await asyncio.sleep(0.05)
    if url:
        judging = asyncio.create_task(operate(url, env, str(options.own_instruction)))
        running.add_done_callback(lambda _: judging.cancel())
    return await running


def _url_of(folder: Path) -> str:
    own = (each for each in running_servers() if each.folder == str(folder))
    return next((each.url for each in own), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], metavar=("FROM", "BELOW"))
    parser.add_argument("--output-dir", type=Path, help="keep the run folders here")
    flags = parser.parse_args()
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        twin = Service("env", "benchmarks.twin_truth_env", ["--robot=franka"], scratch / "env.log")
        env, models = stack.enter_context(twin).connect(), Models(FrankaOptions().models(), scratch)
        stack.callback(models.close)
        for number, sentence in enumerate(SENTENCES):
            solved = []
            for seed in range(*flags.seeds):
                asked = {"seed": seed, "depth_noise": "d455", "instruction": sentence}
                options = FrankaOptions.model_validate({"task_id": 1} | asked)
                folder = (flags.output_dir or scratch) / f"{number}_s{seed}"
                outcome = asyncio.run(trial(env, options, models, folder))
                said = outcome.error or [
                    e["notes"] for e in outcome.run.all("operator") if "notes" in e
                ]
                print(
                    f"  seed {seed}: {outcome.run.success}, {outcome.run.seconds:.0f} s. {said}",
                    flush=True,
                )
                solved.append(outcome.run.success)
            print(f"{sum(solved)} of {len(solved)}: {sentence}", flush=True)


if __name__ == "__main__":
    main()
