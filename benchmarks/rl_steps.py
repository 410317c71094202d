"""`python -m benchmarks.rl_steps`: env steps a second, beside a plain Python loop.

The loop steps the same models one env at a time with the same random actions, and finds the joints
with MuJoCo's own Jacobian. It computes no observation, reward or reset, so the comparison favours
it. Run it on an idle machine. It takes about a minute.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from rpent.rl import terms
from rpent.rl.tasks import find_task

STEPS, REPEATS = 40, 3


def best_rate(prepare: Callable[[], Callable[[Any], object]], actions: Any) -> float:
    seconds = []
    for _ in range(REPEATS):
        step, start = prepare(), time.perf_counter()
        for batch in actions:
            step(batch)
        seconds.append(time.perf_counter() - start)
    return float(len(actions) * len(actions[0]) / min(seconds))


def batched(env: Any) -> Callable[[Any], object]:
    env.reset(seed=0)
    return lambda batch: env.step(torch.from_numpy(batch))


def plain_loop(env: Any) -> Callable[[Any], object]:
    import mujoco

    env.reset(seed=0)
    worlds = [(model, mujoco.MjData(model)) for model in env.physics.models]
    for (model, data), qpos in zip(worlds, env.physics.qpos, strict=True):
        data.qpos = qpos
        mujoco.mj_forward(model, data)
    model, scale = worlds[0][0], env.describe().action.scale
    site, jacobian = model.site("right/tcp").id, np.zeros((6, model.nv))
    substeps, twist = round(env.step_dt / model.opt.timestep), np.zeros(6)

    def step(batch: Any) -> None:
        for (model, data), action in zip(worlds, terms.bounded(batch), strict=True):
            twist[: len(action)] = scale * action
            mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], site)
            arm = jacobian[:, :7]
            data.ctrl = data.qpos[:7] + arm.T @ np.linalg.solve(arm @ arm.T, twist)
            mujoco.mj_step(model, data, substeps)

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--num-envs", type=int, default=256)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    flags = parser.parse_args()
    torch.set_num_threads(1)
    print(f"| Task | Python loop | Batched, 1 thread | Batched, {flags.threads} threads |")
    print("|---|---|---|---|")
    for task in ("reach", "push"):
        rates = []
        for prepare, threads in ((plain_loop, 1), (batched, 1), (batched, flags.threads)):
            with find_task(task).make(num_envs=flags.num_envs, threads=threads) as env:
                actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, *env.action_space.shape))
                rates.append(best_rate(partial(prepare, env), actions))
        print(f"| `{task}` | {' | '.join(f'{rate:,.0f}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
