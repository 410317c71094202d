"""Makes a finished run's video, missing images and page.

The dashboard runs it as a program, which prints its progress as lines of JSON.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
from pathlib import Path

from bridges.signals import signals_as_ctrl_c
from rpent.errors import describe
from rpent.files.jsonfiles import dumps
from rpent.records.run import Run
from rpent.records.views import write_views
from rpent.registry import load_robot
from rpent_apps.viewer.report.page import write_page
from rpent_apps.viewer.report.video import Progress, Renderer, rendering

_NICENESS = 10


def complete(run: Run, renderer: Renderer | None, progress: Progress) -> Path | None:
    """Returns the video, if it made one. With no `renderer` it makes only the page.

    After a crash it also writes the closing files.
    """
    spec = load_robot(run.robot).get_env_spec()
    try:
        return renderer.video(run, progress) if renderer else None
    finally:
        # The page is worth having even if the simulator cannot run here.
        if not run.is_replaced():
            if not (run.last("outcome") and run.transcript_path.exists()):
                write_views(run, spec)
            write_page(run)


def main(folder: str, python: str | None = None) -> None:
    """Render a run at low priority, so as not to slow a robot. It ends if its stdin closes."""
    os.nice(_NICENESS)
    threading.Thread(target=_end_with_input, daemon=True).start()

    def progress(done: int, total: int) -> None:
        print(dumps({"doing": "replaying", "done": done, "total": total}), flush=True)

    try:
        run = Run(Path(folder))
        with signals_as_ctrl_c(), rendering(load_robot(run.robot).get_env_spec(), python) as ready:
            if complete(run, ready, progress) is None:
                print(dumps({"error": "The run has no images to make a video of."}))
    except Exception as error:  # noqa: BLE001 - shown on the page
        print(dumps({"error": describe(error)}))


def _end_with_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main(*sys.argv[1:])
