"""`rpent explain`"""

from pathlib import Path

from rpent.records import REPORT
from rpent.records.exploration import deciding_run
from rpent.registry import load_robot
from rpent_apps.cli.commands.report import report_sweep
from rpent_apps.evaluation.diagnosis import Diagnoses, account
from rpent_apps.evaluation.sweep.folder import is_sweep, locked


def command(folder: Path, /, *, env_python: str | None = None) -> None:
    """Say why a simulated episode failed: the unmet goals, and what was grasped, dropped or hit.

    For a sweep, it lists the failures by cause.

    Args:
        folder: The folder of a run that has ended, or of a sweep that is not running.
        env_python: The Python interpreter that has the simulator, if not this one.
    """
    from rpent_apps.evaluation.sweep.diagnosing import diagnose_sweep
    from rpent_apps.evaluation.sweep.summary import failures_by_cause
    from rpent_apps.viewer.report.page import write_page

    if is_sweep(folder):
        with locked(folder.absolute()) as sweep:
            diagnose_sweep(sweep, env_python)
            for group in failures_by_cause(sweep.results.values()):
                lines = (f"  {each['episode']}: {each['why']}" for each in group["episodes"])
                print(f"{group['meaning']}:", *lines, sep="\n")
            report_sweep(sweep)
        return
    run = deciding_run(folder)
    with Diagnoses(load_robot(run.robot).get_env_spec()) as diagnoses:
        print(*account(diagnoses.write(run, env_python)), sep="\n")
    if (run.folder / REPORT).exists():
        write_page(run)
