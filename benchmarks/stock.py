"""The baseline and the floor of `benchmarks.speed`, measured in a process of their own.

It prints one line when stock LIBERO has its first observation, and then its timings as JSON.
"""

from __future__ import annotations

import copy
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from robots._shared.simulation.graphics import select_backend
from robots.libero.tasks import SETTLING_ACTION, SETTLING_STEPS, task_files

READY = "first observation"


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def main(suite: str, task: int, seed: int, action_log: Path) -> None:
    select_backend()
    from libero.libero.envs import OffScreenRenderEnv

    files = task_files(suite, task)
    cameras = {"camera_heights": 256, "camera_widths": 256, "camera_depths": True}
    env = OffScreenRenderEnv(bddl_file_name=files.bddl, **cameras)
    env.seed(seed)
    env.reset()
    env.set_init_state(files.initial_state(seed))
    print(READY, flush=True)

    import mujoco

    from robots.libero.scene import Scene

    actions = [np.array(json.loads(line)["action"]) for line in action_log.read_text().splitlines()]
    for _ in range(SETTLING_STEPS):
        env.step(SETTLING_ACTION)
    times = {"baseline": [timed(env.step, action) for action in actions[:60]]}
    env.close()

    scenes = {"cameras_off": Scene(files, stock_stepping=True, drawn=False), "ours": Scene(files)}
    for scene in scenes.values():
        scene.reset(seed)
    times |= {name: [] for name in (*scenes, "floor", "our_floor")}
    for action in actions:
        for floor, (name, scene) in zip(("floor", "our_floor"), scenes.items(), strict=True):
            # A floor runs from the same state, so that it meets the same contacts.
            spare = copy.copy(scene.data)
            mujoco.mj_forward(scene.model, spare)
            times[floor].append(timed(mujoco.mj_step, scene.model, spare, 25))
            times[name].append(timed(scene.step, action))
    print(json.dumps({name: statistics.mean(values) for name, values in times.items()}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
