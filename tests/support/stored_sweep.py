"""A sweep's folder with each kind of ending, and markup wherever an agent's words can get."""

import itertools

from rpent.records.run import Run
from rpent_apps.evaluation.sweep.folder import claimed
from rpent_apps.evaluation.sweep.results import Result
from rpent_apps.evaluation.sweep.settings import Settings
from rpent_apps.viewer.report.page import write_page
from rpent_apps.viewer.report.sweep import write_report
from tests.support.browser import MARKUP
from tests.support.stored_run import backdate, begun

ENDINGS = ("solved", "unsolved", "solved", "fault", "no_plan")
STARTED = "2025-03-04T12:00:00+00:00"
_WHY = {
    "unsolved": {"reason": f"The planner ended with the task undone. It claimed stuck: {MARKUP}"},
    "fault": {"error": MARKUP},
}


def stored_sweep(folder, endings=ENDINGS, *, axes=None, pages=True, **planner):
    """Its grid is two tasks by three seeds, of which `endings` fills the first.

    An ending may also be a result's fields.
    """
    axes = axes or {"suites": ["short"], "tasks": [1, 2], "seeds": [10, 11, 12]}
    flags = {"planner": "api", **planner}
    settings = Settings(robot="slider", **axes, options={}, planner=flags, files={})
    with claimed(folder, settings) as (sweep, _):
        grid = itertools.product(*axes.values())
        for index, (ending, point) in enumerate(zip(endings, grid, strict=False)):
            fields = ending if isinstance(ending, dict) else {"ending": ending}
            name, success = f"e{index}", fields["ending"] == "solved"
            place = dict(zip(("suite", "task", "seed"), point, strict=True))
            about = {"tag": name, "task": place, "planner": "api", "language": f"Slide. {MARKUP}"}
            run = begun(sweep.run_folder(name), **about)
            run.event("claim", status=MARKUP, summary=f"claim {MARKUP}")
            run.event("outcome", success=success)
            backdate(run.folder, STARTED)
            if pages:
                write_page(Run(run.folder))
            fields = _WHY.get(fields["ending"], {}) | fields
            sweep.add(Result(episode=name, **place, success=success, **fields))
        write_report(sweep)
    return folder
