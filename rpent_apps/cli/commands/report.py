"""`rpent report`"""

import contextlib
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from bridges.display import Display
from rpent.errors import BadInput, Fault, RpentError
from rpent.records import REPORT, VIDEO
from rpent.records.exploration import Exploration, is_exploration
from rpent.records.run import Run
from rpent.registry import load_robot
from rpent_apps.evaluation.sweep.folder import Sweep, is_sweep

Episodes = Literal["failed", "all"]


def command(
    folder: Path,
    /,
    *,
    video: Annotated[bool, Parameter(negative="--no-video")] = True,
    render: Episodes | None = None,
    env_python: str | None = None,
) -> None:
    """Make a run's video and HTML page, and its audit and recipe if a crash prevented them.

    For a sweep it makes the pages and the summary, from the results so far.

    Args:
        folder: The folder of a run, an exploration or a sweep.
        video: Re-simulate a run for its video, and for images that were not taken.
        render: For a sweep, also make the images and video of these episodes, if they have none.
        env_python: The Python interpreter that has the simulator, if not this one.
    """
    if render and not (video and is_sweep(folder)):
        raise BadInput("--render takes a sweep's folder, and does not go with --no-video.")
    if is_sweep(folder):
        sweep = Sweep(folder.absolute())
        try:
            failed = _report_episodes(sweep, render, env_python)
        finally:
            report_sweep(sweep)
        if failed:
            raise Fault(f"Episodes not rendered: {len(failed)}. The first is {failed[0]}.")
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
    from rpent_apps.viewer.report.rendering import complete
    from rpent_apps.viewer.report.video import in_words, rendering

    display = Display()
    try:
        with rendering(load_robot(run.robot).get_env_spec(), env_python) as renderer:
            display.busy("starting the simulator for the video" if video else "writing the page")
            made = complete(run, renderer if video else None, lambda *n: display.busy(in_words(*n)))
        display.idle()
        if made:
            print(f"Video:  {made}")
    finally:
        display.idle()
        if (run.folder / REPORT).exists():
            print(f"Report: {run.folder / REPORT}")


def _report_episodes(sweep: Sweep, render: Episodes | None, env_python: str | None) -> list[str]:
    """Write each episode's page, and render those asked for. Returns those that failed."""
    from rpent_apps.viewer.report.page import write_page
    from rpent_apps.viewer.report.rendering import complete
    from rpent_apps.viewer.report.video import in_words, rendering

    display, problems, wanted = Display(), [], []
    # A new seed loads far faster than a new task.
    for result in sorted(sweep.results.values(), key=lambda r: (str(r.suite), str(r.task))):
        folder = sweep.run_folder(result.episode)
        display.busy(f"writing the page of {result.episode}")
        with contextlib.suppress(BadInput):
            write_page(Run(folder))
            asked = render == "all" or (render == "failed" and not result.success)
            wanted += [folder] * (asked and not (folder / VIDEO).exists())
    display.idle()
    if not wanted:
        return []

    def progress(done: int, total: int) -> None:
        display.busy(f"{which}: {in_words(done, total)}")

    with rendering(load_robot(sweep.settings.robot).get_env_spec(), env_python) as renderer:
        for number, folder in enumerate(wanted, 1):
            which = f"[{number}/{len(wanted)}] {folder.name}"
            display.busy(f"{which}: loading the scene")
            try:
                made = complete(Run(folder), renderer, progress)
                display.say(f"{which}: {'rendered' if made else 'it has no images'}.")
            except RpentError as error:
                display.say(f"{which}: {error}", "red")
                problems.append(folder.name)
            finally:
                display.idle()
    return problems
