"""Whether exported actions still solve their tasks: `python -m benchmarks.exported_actions SWEEP`.

It draws solved episodes of a LIBERO sweep, converts their actions as `rpent export lerobot` does,
and replays them in the stock simulator.
"""

from __future__ import annotations

import argparse
import random
from pathlib import Path

import numpy as np

from robots.libero.demonstration import LiberoDemonstration
from robots.libero.options import LiberoOptions
from rpent.geometry.vectors import vector
from rpent_apps.datasets.export import chosen_runs
from rpent_apps.evaluation.simulator import stock_simulator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("--sample", type=int, default=80, help="at most this many episodes")
    flags, solved = parser.parse_args(), 0
    every = chosen_runs([flags.sweep], unsolved=False)
    runs = random.Random(0).sample(every, min(flags.sample, len(every)))
    with stock_simulator("libero") as simulator:
        for run in runs:
            actions = LiberoDemonstration.actions(vector(run.actions)).astype(np.float32).tolist()
            task = run.options(LiberoOptions).load_fields()
            replay = simulator.call("verify.replay", task, actions, timeout_s=600, watch=False)
            solved += replay["success"]
            print(run.tag, "solved" if replay["success"] else "not solved", flush=True)
    print(f"{solved} of {len(runs)} solved.")


if __name__ == "__main__":
    main()
