"""Chooses a sweep's workers: processes on this machine, or actors on a Ray cluster."""

from __future__ import annotations

import contextlib
import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path

from bridges.planners.flags import PlannerFlags
from rpent.cores import usable_cores
from rpent.errors import BadInput, missing_extra
from rpent_apps.evaluation.sweep import LOGS
from rpent_apps.evaluation.sweep.local import LocalWorker
from rpent_apps.evaluation.sweep.schedule import Worker


def check_ray(address: str) -> None:
    if address != "auto" and not re.fullmatch(r"(ray://)?[\w.\[\]:-]+:\d{1,5}", address):
        raise BadInput(f"--ray {address}: give the head node as HOST:PORT, or `auto`.")
    if importlib.util.find_spec("ray") is None:
        raise missing_extra("ray", "--ray")


@contextlib.contextmanager
def worker_pool(
    robot: str,
    flags: PlannerFlags,
    folder: Path,
    lock: int,
    count: int | None,
    ray: str | None,
    sweep: str | None = None,
) -> Iterator[list[Worker]]:
    """Yield the workers. Each starts its process only when it is given an episode."""

    def logs(count: int) -> list[Path]:
        return [folder / LOGS / f"worker_{number}.log" for number in range(count)]

    if ray is None:
        cores = usable_cores() // (count or 1)
        yield [LocalWorker(robot, flags, log, cores, [lock], sweep) for log in logs(count or 1)]
        return
    from rpent_apps.evaluation.sweep import cluster

    with cluster.connected(ray) as cpus:
        yield [cluster.RayWorker(robot, flags, log, sweep) for log in logs(count or cpus or 1)]
