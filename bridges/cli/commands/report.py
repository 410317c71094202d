"""`rpent report`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bridges.display import Display
from rpent.records.run import Run
from rpent.records.views import write_views
from rpent.registry import load_robot


def command(
    folder: Path, /, *, video: Annotated[bool, Parameter(negative="--no-video")] = True
) -> None:
    """Make a run's video and HTML page, and its audit and recipe if a crash prevented them.

    Args:
        folder: The run folder.
        video: Re-simulate the run for its video, and for images that were not taken.
    """
    report_run(Run(folder.absolute()), video=video)


def report_run(run: Run, *, video: bool) -> None:
    from bridges.report.page import write_page
    from bridges.report.video import make_video

    spec = load_robot(run.robot).get_env_spec()
    display = Display()
    try:
        if video and (path := make_video(run, spec, display.busy)):
            display.idle()
            print(f"Video:  {path}")
    finally:
        # The page is worth having even if the simulator cannot run here.
        display.idle()
        if not (run.last("outcome") and (run.folder / f"transcript_{run.tag}.json").exists()):
            write_views(run, spec)
        print(f"Report: {write_page(run)}")
