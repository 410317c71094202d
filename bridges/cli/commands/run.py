"""`rpent run`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bridges.cli.commands.report import report_run
from bridges.cli.robot_flags import RobotName
from bridges.display import Display
from bridges.planners.flags import PlannerFlags
from bridges.runner import run_episode
from rpent.registry import load_robot
from rpent.spec import RobotOptions


def command(
    *,
    robot: RobotName,
    options: RobotOptions,
    flags: Annotated[PlannerFlags | None, Parameter(name="*", group="Planner")] = None,
    output_dir: Path | None = None,
    report: bool = False,
) -> int:
    """Run one episode with a planner. It exits with 0 if the task was solved, and 1 if not.

    Args:
        output_dir: The run folder. Default: a new one under logs/.
        report: Make the video and the HTML page afterwards.
    """
    flags = flags or PlannerFlags()
    display = Display(spinner=not flags.interactive)
    try:
        outcome = run_episode(load_robot(robot), options, flags, output_dir, display=display)
    finally:
        display.idle()
    run = outcome.run
    if outcome.error is not None:
        display.say(f"rpent: {outcome.error}", "red")
    verdict = "Solved" if run.success else "Not solved"
    print(f"{verdict}: {len(run.actions)} control steps in {run.seconds:.1f} s.")
    print(f"Run:    {run.folder}", flush=True)
    if report and run.steps:
        report_run(run, video=True, env_python=options.env_python)
    return outcome.exit_status
