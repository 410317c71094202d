"""Whether `check_pose` agrees with the move in LIBERO: `python -m benchmarks.poses`.

Each pose is drawn at random near a thing. One that is called clear is moved to with `reach`, and
any other by straight moves from above. A move succeeds if it arrives and the simulator saw the
robot touch nothing. It also times the planner.
"""

from __future__ import annotations

import argparse
import math
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from robots import libero
from robots.libero.options import LiberoOptions
from rpent.episode.caller import Caller
from rpent.episode.env_process import load_task
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import Refused
from rpent.geometry.pose import from_yaw_pitch, turned
from rpent.geometry.vectors import UP, vector
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service

_STANDOFF_M = 0.05


def random_pose(things: list[dict[str, Any]], random: np.random.Generator) -> dict[str, Any]:
    top = vector(things[random.integers(len(things))]["world_xyz"])
    tilt = random.uniform(-0.6, 0.6, 3) * [1, 1, 0]
    rotation = turned(from_yaw_pitch(random.uniform(-math.pi / 2, math.pi / 2)), tilt)
    xyz = top + random.uniform([-0.1, -0.1, -0.01], [0.1, 0.1, 0.08])
    axes = {"approach": rotation[:, 2].tolist(), "finger_axis": rotation[:, 1].tolist()}
    return {"xyz": xyz.tolist()} | axes


def trial(gate: Gate, env: RpcClient, random: np.random.Generator) -> tuple[str, float]:
    """How one answer compared with the move, and the seconds that the answer took."""

    def call(tool: str, **arguments: Any) -> dict[str, Any]:
        return gate.call(tool, arguments, Caller(wants_images=False)).data

    pose = random_pose(call("view_scene")["things"], random)
    started = time.monotonic()
    answer = call("check_pose", **pose, standoff=_STANDOFF_M)
    took = time.monotonic() - started
    try:
        if answer["clear"]:
            ends = [call("reach", **pose, standoff=_STANDOFF_M, width=answer["width"])]
        else:
            call("set_gripper", width=answer.get("width", 0.08))
            door = vector(pose["xyz"]) - _STANDOFF_M * vector(pose["approach"])
            height = max(door[2], call("view_env_state")["state"]["robot0_eef_pos"][2])
            way = [door + (height - door[2]) * UP, door, vector(pose["xyz"])]
            ends = [call("move_pose", **pose | {"xyz": xyz.tolist()}, tol=0.005) for xyz in way]
        arrived = ends[-1]["log"]["result"]["reached"]
    except Refused:
        arrived = False
    worked = arrived and not env.call("truth.state")["touched"]
    if worked == answer["clear"]:
        return "agrees: " + ("clear" if worked else "blocked"), took
    return ("false alarm" if worked else "miss"), took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=range(4, 90, 6))
    parser.add_argument("--poses", type=int, default=6, help="in each task, one to a seed from 10")
    parser.add_argument("--depth-noise", choices=["d455"])
    flags, outcomes = parser.parse_args(), []
    with (
        tempfile.TemporaryDirectory() as scratch,
        Service("env", "benchmarks.goal_truth_env", [], Path(scratch, "env.log")) as service,
    ):
        for task in flags.tasks:
            for seed in range(10, 10 + flags.poses):
                settings = {"until_finish": True, "depth_noise": flags.depth_noise}
                options, env = (
                    LiberoOptions(suite="libero_90", task=task, seed=seed, **settings),
                    service.connect(),
                )
                load_task(env, options)
                folder = Path(scratch, options.tag())
                with Episode(libero.get_env_spec(), options, folder, env=env) as episode:
                    episode.wait_ready()
                    env.call("truth.begin")
                    random = np.random.default_rng([task, seed])
                    outcomes.append(trial(Gate(episode, libero.get_toolkit()), env, random))
                print(options.tag(), *outcomes[-1], flush=True)
    for word, count in sorted(Counter(word for word, _ in outcomes).items()):
        median = np.median([took for each, took in outcomes if each == word])
        print(f"{word}: {count} of {len(outcomes)}, answered in a median of {median:.2f} s")


if __name__ == "__main__":
    main()
