"""`rpent eval`"""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from bridges.display import Display
from bridges.planners import options_for
from bridges.planners.flags import PlannerFlags
from bridges.signals import signals_as_ctrl_c
from rpent.errors import BadInput
from rpent.registry import load_robot
from rpent_apps.cli.commands.report import report_sweep
from rpent_apps.cli.robot_flags import RobotName, SharedOptions


def command(
    *,
    robot: RobotName,
    output_dir: Path,
    suites: Annotated[str | None, Parameter(alias="--suite")] = None,
    tasks: Annotated[str | None, Parameter(alias="--task")] = None,
    seeds: Annotated[str | None, Parameter(alias="--seed")] = None,
    options: SharedOptions,
    flags: Annotated[PlannerFlags | None, Parameter(name="*", group="Planner")] = None,
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    ray: str | None = None,
    retries: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 2,
    accept_code_change: bool = False,
) -> int:
    """Run a planner on every suite, task and seed. The same command resumes a sweep.

    It exits with 0 once every episode is scored, solved or not, and with 3 if faults remain.

    Args:
        output_dir: The sweep's folder.
        suites: Names with commas between them.
        tasks: Numbers and ranges, like 0-9 or 0,3,5-7. Of a folder of task files, their names.
        seeds: Numbers and ranges.
        workers: How many episodes run at once. Default: 1, or with --ray one for each CPU.
        ray: Run on the Ray cluster at HOST:PORT, or `auto` for the one that this machine is in.
        retries: How often an episode is run again after an infrastructure fault.
        accept_code_change: Resume a sweep that ran under other code. Its summary lists both.
    """
    from rpent.episode.env_process import check_env_flags
    from rpent_apps.evaluation.sweep.diagnosing import diagnose_sweep
    from rpent_apps.evaluation.sweep.folder import claimed
    from rpent_apps.evaluation.sweep.grid import check_jobs, make_jobs, unplanned_jobs
    from rpent_apps.evaluation.sweep.inputs import with_copies
    from rpent_apps.evaluation.sweep.pool import check_ray, worker_pool
    from rpent_apps.evaluation.sweep.progress import showing
    from rpent_apps.evaluation.sweep.schedule import remaining, run_jobs
    from rpent_apps.evaluation.sweep.settings import settings_of

    package, flags, display = load_robot(robot), flags or PlannerFlags(), Display()
    axes = {"suite": suites, "task": tasks, "seed": seeds}
    jobs = make_jobs(package.get_env_spec(), options.model_dump(exclude_unset=True), axes)
    jobs = [replace(job, options=options_for(flags, job.options)) for job in jobs]
    check_jobs(package, jobs, flags)
    if ray is not None:
        check_ray(ray)
    else:
        # A cluster's interpreter need not be on this machine.
        check_env_flags(jobs[0].options)
    if not all(job.options.simulated() for job in jobs):
        if ray or (workers or 1) > 1:
            raise BadInput(
                "A real robot runs one episode at a time. Leave out --workers and --ray."
            )
        retries = 0
    folder = output_dir.expanduser().absolute()
    with contextlib.ExitStack() as stack:
        sweep, lock = stack.enter_context(claimed(folder, settings_of(robot, jobs, flags)))
        sweep.note_code(accept_change=accept_code_change)
        flags = with_copies(folder, flags, package.get_env_spec(), jobs)
        unplanned = unplanned_jobs(package, jobs, flags)
        pool = stack.enter_context(
            worker_pool(robot, flags, folder, lock, workers, ray, sweep.settings.id)
        )
        stack.enter_context(signals_as_ctrl_c())
        left = remaining(sweep, jobs, unplanned)
        display.say(f"{len(jobs)} episodes, {len(left)} to run, {len(unplanned)} with no plan.")
        try:
            with showing(sweep, display) as show:
                run_jobs(sweep, left, pool, retries, show)
            diagnose_sweep(sweep, jobs[0].options.env_python)
        finally:
            complete = report_sweep(sweep)
    return 0 if complete else 3
