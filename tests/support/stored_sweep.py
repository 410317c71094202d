"""A sweep's folder with each kind of ending, and markup wherever an agent's words can get."""

from rpent.records.writer import RunWriter
from rpent_apps.evaluation.sweep.folder import claimed
from rpent_apps.evaluation.sweep.results import Result
from rpent_apps.evaluation.sweep.settings import Settings
from rpent_apps.viewer.report.sweep import write_report
from tests.support.browser import MARKUP


def stored_sweep(folder):
    axes = {"suites": ["short"], "tasks": [1, 2], "seeds": [10, 11, 12]}
    settings = Settings(robot="slider", **axes, options={}, planner={"planner": "api"}, files={})
    endings = ["solved", "unsolved", "solved", "fault", "no_plan"]
    with claimed(folder, settings) as (sweep, _):
        for index, ending in enumerate(endings):
            place = {"suite": "short", "task": 1 + index // 3, "seed": 10 + index % 3}
            header = {"robot": "slider", "task": place, "options": {}, "planner": "api"}
            run = RunWriter(sweep.run_folder(f"e{index}"), f"e{index}", header)
            run.event("ready", task_language=f"Slide. {MARKUP}", cameras=[])
            run.event("claim", status=MARKUP, summary=f"claim {MARKUP}")
            run.event("outcome", success=ending == "solved")
            why = {"unsolved": {"reason": MARKUP}, "fault": {"error": MARKUP}}.get(ending, {})
            success = ending == "solved"
            sweep.add(Result(episode=f"e{index}", **place, ending=ending, success=success, **why))
        write_report(sweep)
