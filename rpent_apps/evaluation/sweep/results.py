"""One line of `results.jsonl`, and how it follows from an episode's records."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel

from rpent.records.run import Run
from rpent_apps.evaluation.sweep import FORMAT_VERSION
from rpent_apps.evaluation.sweep.grid import Job

Ending = Literal["solved", "unsolved", "gave_up", "out_of_steps", "no_plan", "fault"]
UNSCORED = ("fault",)
DIAGNOSED = ("clean", "cause", "why")
"""The keys that a result takes from its run's diagnosis."""


class Result(BaseModel):
    """The outcome and cost of one episode of a sweep."""

    format_version: int = FORMAT_VERSION
    episode: str
    """The name of its folder under `episodes/`."""
    suite: str | None
    task: int | str | None
    seed: int | None
    success: bool = False
    steps: int = 0
    """Control steps."""
    seconds: float = 0.0
    error: str | None = None
    """The infrastructure fault that kept the episode from being scored."""
    ending: Ending
    reason: str | None = None
    """Why a scored episode was not solved."""
    motions: int = 0
    stats: dict[str, Any] = {}
    """The planner's tokens, cost and turns."""
    attempts: int = 1
    clean: bool | None = None
    """Under --until-finish: solved, and left so, with nothing else disturbed."""
    cause: str | None = None
    """What a replay found to have kept it from being solved, or from being clean."""
    why: str | None = None
    """The same in words, with the goals that were unmet."""

    def diagnosed(self, run: Run) -> Result:
        """This result with what the run's diagnosis says, if it has one."""
        if run.diagnosis is None or self.ending in UNSCORED:
            return self
        return self.model_copy(update={key: run.diagnosis[key] for key in DIAGNOSED})


def result_for(job: Job, ending: Ending, **fields: Any) -> Result:
    if not job.options.ends_when_solved() and ending not in ("solved", *UNSCORED):
        fields["clean"] = False
    return Result(
        episode=job.name, suite=job.suite, task=job.task, seed=job.seed, ending=ending, **fields
    )


def read_result(job: Job, run: Run) -> Result | None:
    """What the run's records say, or None if it was cut short before it had an outcome."""
    planner = run.last("planner")
    measured = {
        "steps": len(run.actions),
        "seconds": run.seconds,
        "motions": sum(bool(step["command"]) for step in run.steps),
        "stats": planner.get("stats") or {},
    }
    if run.success:
        return result_for(job, "solved", success=True, **measured)
    if run.error or planner.get("ending") == "fault":
        return result_for(job, "fault", error=run.problem, **measured)
    if not (planner and run.last("outcome")) or planner.get("ending") == "interrupted":
        return None
    if stop := _operators_stop(run):
        return result_for(job, "fault", error=stop, **measured)
    if model := run.last("model_fault"):
        # An agent carries on after a model call fails, so its planner reports no fault.
        error = f"The {model['model']} model failed. {model['error']}"
        return result_for(job, "fault", error=error, **measured)
    if run.steps and run.steps[-1]["truncated"]:
        reason = f"The episode used all its {len(run.actions)} control steps."
        return result_for(job, "out_of_steps", reason=reason, **measured)
    if planner.get("error"):
        return result_for(job, "gave_up", reason=planner["error"], **measured)
    reason = "The planner ended with the task undone."
    if run.claim:
        reason += f" It claimed {run.claim['status']}: {run.claim['summary']}"
    return result_for(job, "unsolved", reason=reason, **measured)


def _operators_stop(run: Run) -> str | None:
    """Why an operator stopped the planner, unless they went on to judge the episode failed."""
    events = run.events[: run.events.index(run.last("planner"))]
    stops = [event["reason"] for event in events if event.get("by_operator")]
    judged = run.verdicts and run.verdicts[-1]["verdict"] == "failure"
    return stops[0] if stops and not judged else None
