"""`rpent run`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bridges.display import Display
from bridges.planners.flags import PlannerFlags
from bridges.runner import run_episode
from rpent.errors import BadInput
from rpent.registry import load_robot
from rpent.spec import RobotOptions
from rpent_apps.cli.commands.report import report_exploration, report_run
from rpent_apps.cli.robot_flags import RobotName
from rpent_apps.exploration.flags import ExploreFlags
from rpent_apps.viewer.dashboard.launch import DashboardFlags, beside, linger


def command(
    *,
    robot: RobotName,
    options: RobotOptions,
    flags: Annotated[PlannerFlags | None, Parameter(name="*", group="Planner")] = None,
    exploring: Annotated[ExploreFlags | None, Parameter(name="*", group="With --explore")] = None,
    output_dir: Path | None = None,
    report: bool = False,
    page: DashboardFlags | None = None,
) -> int:
    """Run one episode with a planner. It exits with 0 if the task was solved, and 1 if not.

    Args:
        output_dir: The run folder. Default: a new one under logs/.
        report: Make the video and the HTML page afterwards.
    """
    flags = flags or PlannerFlags()
    if not flags.explore and exploring is not None and exploring.model_fields_set:
        raise BadInput(f"--{min(exploring.model_fields_set).replace('_', '-')} needs --explore.")
    display = Display(spinner=not flags.interactive)
    with beside(page, output_dir, options.env_python) as link:
        if link is not None:
            display.say(f"Dashboard: {link}", "bold")
        if flags.explore:
            settings = exploring or ExploreFlags()
            status = _explore(robot, options, flags, settings, output_dir, display, report=report)
        else:
            status = _run(robot, options, flags, output_dir, display, report=report)
        if link is not None:
            linger()
    return status


def _run(
    robot: str,
    options: RobotOptions,
    flags: PlannerFlags,
    folder: Path | None,
    display: Display,
    *,
    report: bool,
) -> int:
    package = load_robot(robot)
    try:
        outcome = run_episode(package, options, flags, folder, display=display)
    finally:
        display.idle()
    run = outcome.run
    if outcome.error is not None:
        display.say(f"rpent: {outcome.error}", "red")
    verdict = "Solved" if run.success else "Not solved"
    print(f"{verdict}: {len(run.actions)} control steps in {run.seconds:.1f} s.")
    judged_by_goal = not package.get_env_spec().judged_by_operator
    if options.own_instruction and judged_by_goal and not run.success and outcome.error is None:
        print("The simulator still checks the task's own goal, not your --instruction.")
    print(f"Run:    {run.folder}", flush=True)
    if report and run.steps:
        report_run(run, video=True, env_python=options.env_python)
    return outcome.exit_status


def _explore(
    robot: str,
    options: RobotOptions,
    flags: PlannerFlags,
    settings: ExploreFlags,
    folder: Path | None,
    display: Display,
    *,
    report: bool,
) -> int:
    from rpent_apps.exploration.loop import explore
    from rpent_apps.viewer.report.exploration import what_was_kept

    result = explore(load_robot(robot), options, flags, settings, folder, display)
    exploration, sessions = result.exploration, result.exploration.overview["sessions"]
    if result.error is not None:
        display.say(f"rpent: {result.error}", "red")
    verdict = "Solved" if result.success else "Not solved"
    attempts = sum(len(session["attempts"]) for session in sessions)
    print(f"{verdict}. Sessions: {len(sessions)}. Attempts: {attempts}.")
    print(*what_was_kept(exploration.overview), f"Memory: {result.memory.root}", sep="\n")
    print(f"Run:    {exploration.folder}", flush=True)
    if report:
        report_exploration(exploration, video=True, env_python=options.env_python)
    return result.exit_status
