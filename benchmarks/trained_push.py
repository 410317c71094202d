"""`python -m benchmarks.trained_push FILE`: how often a trained push works as a tool on the twin.

Each seed lays out the table. The plate or a bowl is to go 8 to 18 cm, along a free path. The
simulator's poses choose the pixel and the target, and judge the result; the tool sees none.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np

from robots import dual_franka
from robots._shared.franka_twin.tableware import PIECES
from robots.dual_franka.options import DualFrankaOptions
from rpent.episode.caller import Caller
from rpent.episode.context import Context
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import Refused
from rpent.geometry.vectors import Array, distance_to_segment, length, vector
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service

ROUND = ("plate", "green_bowl", "blue_bowl")
LOW, HIGH = (0.36, -0.38), (0.7, 0.38)


def centres(env: RpcClient) -> dict[str, Array]:
    return {name: vector(each["centre"][:2]) for name, each in env.call("truth.pieces").items()}


def free_target(name: str, places: dict[str, Array], seed: int) -> Array | None:
    others = [other for other in places if other != name]
    points = vector([places[other] for other in others])
    room = vector([PIECES[other].radius + PIECES[name].radius + 0.01 for other in others])
    for xy in np.random.default_rng(seed).uniform(LOW, HIGH, (2000, 2)):
        free = (distance_to_segment(points, places[name], xy) > room).all()
        if free and 0.08 < length(xy - places[name]) < 0.18:
            return vector(xy)
    return None


def trial(env: RpcClient, file: Path, seed: int, folder: Path) -> bool | None:
    """Whether the piece ends within 2 cm of its target. None if it has no free path."""
    env.call("env.load", 1, seed)
    name, places = ROUND[seed % len(ROUND)], centres(env)
    if (xy := free_target(name, places, seed)) is None:
        return None
    options = DualFrankaOptions(task_id=1, seed=seed, skill=(f"slide={file}",))
    with Episode(dual_franka.get_env_spec(), options, folder, env=env) as episode:
        episode.wait_ready()
        floor = vector([places[name][0] - 0.6 * PIECES[name].radius, places[name][1], 0.006])
        pixel = Context(episode, Caller()).frame().project(floor)[0]
        arguments = {
            "arm": "right",
            "point": pixel.round().tolist(),
            "xy": xy.tolist(),
            "tol": 0.015,
        }
        try:
            reply = Gate(episode, dual_franka.get_toolkit()).call("slide", arguments)
            ending = reply.data["log"]["result"]["stop_reason"]
        except Refused as error:
            ending = str(error)
    error_m = length(centres(env)[name] - xy)
    print(f"seed {seed}, {name}: {1000 * error_m:.0f} mm, {ending}", flush=True)
    return error_m < 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a policy.onnx of the push task")
    parser.add_argument("--seeds", type=int, nargs=2, default=(300, 320), help="first and beyond")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        with Service("env", "benchmarks.twin_truth_env", [], root / "env.log") as service:
            env = service.connect()
            ends = [trial(env, flags.file, seed, root / str(seed)) for seed in range(*flags.seeds)]
    print(f"{ends.count(True)} of {len(ends) - ends.count(None)} ended within 2 cm")


if __name__ == "__main__":
    main()
