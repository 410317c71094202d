"""Adds the diagnoses that a sweep lacks: after a kill, or because it is older than they are."""

from __future__ import annotations

from rpent.records.run import Run
from rpent.registry import load_robot
from rpent_apps.evaluation.diagnosis import Diagnoses
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.results import UNSCORED
from rpent_apps.viewer.report.page import write_page


def diagnose_sweep(sweep: Sweep, python: str | None = None) -> None:
    """The caller holds the sweep's lock."""
    spec = load_robot(sweep.settings.robot).get_env_spec()
    until_finish = sweep.settings.options.get("until_finish")
    lacking = [
        result
        for result in sweep.results.values()
        if spec.diagnoses and result.ending not in (*UNSCORED, "no_plan")
        if ((until_finish and result.clean is None) if result.success else result.cause is None)
    ]
    with Diagnoses(spec) as diagnoses:
        for result in sorted(lacking, key=lambda result: result.episode):
            if diagnoses.wanted(run := Run(sweep.run_folder(result.episode))):
                diagnoses.write(run, python)
                write_page(run)
            if (diagnosed := result.diagnosed(run)) != result:
                sweep.results[result.episode] = diagnosed
                sweep.save()
