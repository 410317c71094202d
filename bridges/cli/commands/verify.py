"""`rpent verify`"""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from bridges.sweep.folder import Sweep, is_sweep
from bridges.verification import Mismatch, stock_simulator, verify_result, verify_run
from rpent.errors import BadInput
from rpent.records.run import Run
from rpent.rpc.client import RpcClient


def command(
    folder: Path,
    /,
    *,
    sample: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    sample_seed: int = 0,
    env_python: str | None = None,
) -> int:
    """Replay recorded actions in the stock simulator, and confirm the outcome and the hand's path.

    It exits with 0 if every record is confirmed, and 1 if not.

    Args:
        folder: A run's folder or a sweep's.
        sample: Check only this many of a sweep's episodes, drawn at random.
        sample_seed: Seeds the draw.
        env_python: The Python interpreter that has the simulator, if not this one.
    """
    checks: dict[str, Callable[[RpcClient], str]]
    if is_sweep(folder):
        sweep = Sweep(folder)
        robot = sweep.settings.robot
        played = sorted(
            name
            for name, result in sweep.results.items()
            if result.success or result.ending not in ("fault", "no_plan")
        )
        if not played:
            raise BadInput(f"{folder} has no episode that ran to its end.")
        if sample is not None and sample < len(played):
            played = sorted(random.Random(sample_seed).sample(played, sample))
        checks = {name: partial(verify_result, sweep, sweep.results[name]) for name in played}
    else:
        run = Run(folder)
        robot, checks = run.robot, {run.tag: partial(verify_run, run)}
    confirmed = 0
    with stock_simulator(robot, env_python) as simulator:
        for name, check in checks.items():
            try:
                print(f"{name}: confirmed, {check(simulator)}.", flush=True)
                confirmed += 1
            except Mismatch as mismatch:
                print(f"{name}: NOT CONFIRMED. {mismatch}", flush=True)
    if len(checks) > 1:
        print(f"{confirmed} of {len(checks)} episodes confirmed.")
    return 0 if confirmed == len(checks) else 1
