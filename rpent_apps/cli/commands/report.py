"""`rpent report`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bridges.display import Display
from rpent.records import REPORT
from rpent.records.exploration import Exploration, is_exploration
from rpent.records.run import Run
from rpent.records.views import write_views
from rpent.registry import load_robot
from rpent_apps.evaluation.sweep.folder import Sweep, is_sweep


def command(
    folder: Path,
    /,
    *,
    video: Annotated[bool, Parameter(negative="--no-video")] = True,
    env_python: str | None = None,
) -> None:
    """Make a run's video and HTML page, and its audit and recipe if a crash prevented them.

    For a sweep it makes the page and the summary, from the results so far.

    Args:
        folder: The folder of a run, an exploration or a sweep.
        video: Re-simulate a run for its video, and for images that were not taken.
        env_python: The Python interpreter that has the simulator, if not this one.
    """
    if is_sweep(folder):
        report_sweep(Sweep(folder.absolute()))
    elif is_exploration(folder):
        report_exploration(Exploration(folder.absolute()), video=video, env_python=env_python)
    else:
        report_run(Run(folder.absolute()), video=video, env_python=env_python)


def report_sweep(sweep: Sweep) -> bool:
    """Write and print the sweep's report. Returns whether every episode is scored."""
    from rpent_apps.viewer.report.sweep import write_report

    summary = write_report(sweep)
    for name, tally in (*summary["suites"].items(), ("All", summary)):
        if tally["scored"] and (tally is summary or len(summary["suites"]) > 1):
            low, high = tally["interval_95"]
            rate = f"{tally['success_rate']:.1%} (95% interval {low:.1%} to {high:.1%})"
            clean = (
                f" {tally['clean']} clean, {tally['clean_rate']:.1%}." if "clean" in tally else ""
            )
            print(f"{name}: {tally['solved']} of {tally['scored']} solved, {rate}.{clean}")
    for group in summary["failures"]:
        print(f"{len(group['episodes']):5}  {group['meaning']}")
    if summary["scored"] == summary["episodes"] and not summary["complete"]:
        print("Some episodes are not judged for clean. `rpent explain` on this folder does that.")
    elif not summary["complete"]:
        waiting = summary["episodes"] - len(sweep.results)
        print(
            f"Not scored: {summary['faults']} with a fault and {waiting} not run. "
            "Repeat the `rpent eval` command to run them."
        )
    print(f"Report: {sweep.folder / REPORT}")
    return bool(summary["complete"])


def report_exploration(exploration: Exploration, *, video: bool, env_python: str | None) -> None:
    from rpent_apps.viewer.report.exploration import write_overview_page

    try:
        for run in exploration.sessions():
            report_run(run, video=video, env_python=env_python)
    finally:
        print(f"Report: {write_overview_page(exploration)}")


def report_run(run: Run, *, video: bool, env_python: str | None = None) -> None:
    from rpent_apps.viewer.report.page import write_page
    from rpent_apps.viewer.report.video import make_video

    spec = load_robot(run.robot).get_env_spec()
    display = Display()
    try:
        if video and (path := make_video(run, spec, display.busy, env_python)):
            display.idle()
            print(f"Video:  {path}")
    finally:
        # The page is worth having even if the simulator cannot run here.
        display.idle()
        if not (run.last("outcome") and run.transcript_path.exists()):
            write_views(run, spec)
        print(f"Report: {write_page(run)}")
