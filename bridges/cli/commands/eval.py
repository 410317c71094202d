"""`rpent eval`"""

import os
import signal
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from bridges.cli.commands.report import report_sweep
from bridges.cli.robot_flags import RobotName, SharedOptions
from bridges.display import Display
from bridges.planners.flags import PlannerFlags
from bridges.signals import ENDING_SIGNALS
from rpent.errors import BadInput
from rpent.registry import load_robot


def command(
    *,
    robot: RobotName,
    output_dir: Path,
    suites: Annotated[str | None, Parameter(alias="--suite")] = None,
    tasks: Annotated[str | None, Parameter(alias="--task")] = None,
    seeds: Annotated[str | None, Parameter(alias="--seed")] = None,
    options: SharedOptions,
    flags: Annotated[PlannerFlags | None, Parameter(name="*", group="Planner")] = None,
    workers: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    retries: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 2,
) -> int:
    """Run a planner on every suite, task and seed. The same command resumes a sweep.

    It exits with 0 once every episode is scored, solved or not, and with 3 if faults remain.

    Args:
        output_dir: The sweep's folder.
        suites: Names with commas between them.
        tasks: Numbers and ranges, like 0-9 or 0,3,5-7.
        seeds: Numbers and ranges.
        workers: How many episodes run at once.
        retries: How often an episode is run again after an infrastructure fault.
    """
    from bridges.sweep import LOGS
    from bridges.sweep.folder import claimed
    from bridges.sweep.grid import check_jobs, make_jobs
    from bridges.sweep.local import LocalWorker
    from bridges.sweep.progress import showing
    from bridges.sweep.schedule import remaining, run_jobs
    from bridges.sweep.settings import settings_of

    package, flags, display = load_robot(robot), flags or PlannerFlags(), Display()
    axes = {"suite": suites, "task": tasks, "seed": seeds}
    jobs = make_jobs(package.get_env_spec(), options.model_dump(exclude_unset=True), axes)
    unplanned = check_jobs(package, jobs, flags)
    if not all(job.options.simulated() for job in jobs):
        if workers > 1:
            raise BadInput("A real robot runs one episode at a time. Leave out --workers.")
        retries = 0
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    folder = output_dir.expanduser().absolute()
    with claimed(folder, settings_of(robot, jobs, flags)) as (sweep, lock):
        left = remaining(sweep, jobs, unplanned)
        display.say(f"{len(jobs)} episodes, {len(left)} to run, {len(unplanned)} with no plan.")
        cores = (os.cpu_count() or 1) // workers
        pool = [
            LocalWorker(robot, flags, folder / LOGS / f"worker_{number}.log", cores, [lock])
            for number in range(workers)
        ]
        try:
            with showing(sweep, display) as show:
                run_jobs(sweep, left, pool, retries, show)
        finally:
            complete = report_sweep(sweep)
    return 0 if complete else 3
