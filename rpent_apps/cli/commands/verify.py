"""`rpent verify`"""

import contextlib
import queue
import random
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from rpent.errors import BadInput
from rpent.records.exploration import Exploration, deciding_run, is_exploration
from rpent.records.run import Run
from rpent.rpc.client import RpcClient
from rpent_apps.evaluation.sweep.folder import Sweep, is_sweep
from rpent_apps.evaluation.verification import (
    Mismatch,
    stock_simulator,
    verify_result,
    verify_run,
    verify_totals,
)

Check = Callable[[RpcClient], str]


def command(
    folder: Path,
    /,
    *,
    sample: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    sample_seed: int = 0,
    workers: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    env_python: str | None = None,
) -> int:
    """Replay recorded actions in the stock simulator, and confirm the outcome and the hand's path.

    It exits with 0 if every record is confirmed, and 1 if not.

    Args:
        folder: The folder of a run, an exploration or a sweep.
        sample: Check only this many of a sweep's episodes, drawn at random.
        sample_seed: Seeds the draw.
        workers: How many episodes are replayed at once.
        env_python: The Python interpreter that has the simulator, if not this one.
    """
    if is_exploration(folder):
        return 0 if _confirm_exploration(Exploration(folder), env_python, workers) else 1
    if not is_sweep(folder):
        run = Run(folder)
        return 0 if _confirm({run.tag: partial(verify_run, run)}, run.robot, env_python, 1) else 1
    sweep = Sweep(folder)
    try:
        verify_totals(sweep)
    except Mismatch as mismatch:
        print(f"NOT CONFIRMED. {mismatch}")
        return 1
    scored = [each for each in sweep.results.values() if each.success or each.ending != "fault"]
    played = sorted(each.episode for each in scored if each.success or each.ending != "no_plan")
    if not played:
        raise BadInput(f"{folder} has no episode that ran to its end.")
    if len(scored) < sweep.settings.episodes:
        print(f"Only {len(scored)} of the sweep's {sweep.settings.episodes} episodes are scored.")
    if sample is not None and sample < len(played):
        played = sorted(random.Random(sample_seed).sample(played, sample))
    checks = {name: partial(verify_result, sweep, sweep.results[name]) for name in played}
    confirmed = _confirm(checks, sweep.settings.robot, env_python, min(workers, len(checks)))
    print(f"{confirmed} of {len(checks)} episodes confirmed.")
    return 0 if confirmed == len(checks) else 1


def _confirm_exploration(exploration: Exploration, python: str | None, workers: int) -> bool:
    last = deciding_run(exploration.folder)
    if exploration.overview.get("success") and not last.success:
        print("NOT CONFIRMED. The exploration is recorded as solved, and its last session as not.")
        return False
    checks = {run.folder.name: partial(verify_run, run) for run in exploration.sessions()}
    return _confirm(checks, last.robot, python, min(workers, len(checks))) == len(checks)


def _confirm(checks: Mapping[str, Check], robot: str, python: str | None, workers: int) -> int:
    """Print how each check went, and return how many passed."""
    idle: queue.SimpleQueue[RpcClient] = queue.SimpleQueue()

    def attempt(check: Check) -> tuple[bool, str]:
        simulator = idle.get()
        try:
            return True, f"confirmed, {check(simulator)}."
        except Mismatch as mismatch:
            return False, f"NOT CONFIRMED. {mismatch}"
        finally:
            idle.put(simulator)

    confirmed = 0
    # The simulators stop first, so that Ctrl-C does not wait for a replay.
    with ThreadPoolExecutor(workers) as threads, contextlib.ExitStack() as simulators:
        for _ in range(workers):
            idle.put(simulators.enter_context(stock_simulator(robot, python)))
        for name, (passed, text) in zip(checks, threads.map(attempt, checks.values()), strict=True):
            print(f"{name}: {text}", flush=True)
            confirmed += passed
    return confirmed
