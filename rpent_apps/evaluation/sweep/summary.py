"""`summary.json`: a sweep's rates, times and tokens, and what they were measured with."""

from __future__ import annotations

import contextlib
import math
import platform
import statistics
from collections import Counter
from collections.abc import Collection
from typing import Any

from rpent.errors import BadInput
from rpent.records.run import Run
from rpent_apps.evaluation.diagnosis import CAUSES
from rpent_apps.evaluation.sweep import FORMAT_VERSION
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.results import UNSCORED, Result

_Z_95 = statistics.NormalDist().inv_cdf(0.975)


def wilson_interval(solved: float, scored: float) -> tuple[float, float]:
    """The 95% interval of a success rate. Unlike the normal one, it holds near 0 and 1."""
    square = _Z_95**2
    centre = (solved + square / 2) / (scored + square)
    half = _Z_95 * math.sqrt(solved * (scored - solved) / scored + square / 4) / (scored + square)
    return round(max(0.0, centre - half), 4), round(min(1.0, centre + half), 4)


def tally(results: Collection[Result]) -> dict[str, Any]:
    """Rates and means. Faults are left out of the rate, and episodes with no plan of the means."""
    scored = [result for result in results if result.ending != "fault"]
    played = [result for result in scored if result.ending != "no_plan"]
    solved = sum(result.success for result in scored)
    stats: dict[str, float] = {}
    for result in results:
        for name, value in result.stats.items():
            if type(value) in (int, float):
                stats[name] = round(stats.get(name, 0) + value, 6)
    return {
        "scored": len(scored),
        "solved": solved,
        "failed": len(scored) - solved,
        "faults": len(results) - len(scored),
        "success_rate": round(solved / len(scored), 6) if scored else None,
        "interval_95": wilson_interval(solved, len(scored)) if scored else None,
        **_cleanliness(scored),
        "causes": dict(Counter(filter(None, map(cause_of, scored))).most_common()),
        "endings": dict(Counter(result.ending for result in results).most_common()),
        "mean_seconds": _mean([result.seconds for result in played]),
        "mean_steps": _mean([result.steps for result in played]),
        "stats": stats,
    }


def cause_of(result: Result) -> str | None:
    """What a failed or unclean episode is counted under. With no diagnosis, that is its ending."""
    return result.cause or (None if result.success else result.ending)


def failures_by_cause(results: Collection[Result]) -> list[dict[str, Any]]:
    """The scored episodes that failed or were not clean, the commonest cause first."""
    groups: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda result: result.episode):
        if result.ending not in UNSCORED and (cause := cause_of(result)):
            groups.setdefault(cause, []).append(result)
    return [
        {
            "cause": cause,
            "meaning": CAUSES.get(cause, cause),
            "episodes": [{"episode": r.episode, "why": r.why or r.reason} for r in group],
        }
        for cause, group in sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0]))
    ]


def _cleanliness(scored: Collection[Result]) -> dict[str, Any]:
    """Nothing, unless the sweep ran under --until-finish."""
    if not (judged := [result.clean for result in scored if result.clean is not None]):
        return {}
    return {
        "clean": sum(judged),
        "clean_scored": len(judged),
        "clean_rate": round(sum(judged) / len(judged), 6),
        "clean_interval_95": wilson_interval(sum(judged), len(judged)),
    }


def summarise(sweep: Sweep) -> dict[str, Any]:
    settings, results = sweep.settings, sweep.results.values()
    total = tally(results)
    counted = "clean_scored" if settings.options.get("until_finish") else "scored"
    options = settings.options | dict.fromkeys(settings.inert)
    return {
        "format_version": FORMAT_VERSION,
        "robot": settings.robot,
        "planner": settings.planner.get("planner"),
        "episodes": settings.episodes,
        "complete": total.get(counted) == settings.episodes,
        **total,
        "max_episode_steps": settings.options.get("max_episode_steps"),
        "versions": {"rpent-mcp": settings.rpent, "python": platform.python_version()}
        | _versions(sweep),
        "suites": {
            suite: tally([result for result in results if result.suite == suite])
            for suite in settings.suites
            if suite is not None
        },
        "failures": failures_by_cause(results),
        "settings": settings.model_dump(exclude={"format_version", "rpent", "robot"})
        | {"options": options},
    }


def _versions(sweep: Sweep) -> dict[str, str]:
    """The versions that the episodes reported. Where they disagree, every one is listed."""
    seen: dict[str, set[str]] = {}
    for episode in sweep.results:
        with contextlib.suppress(BadInput):
            run = Run(sweep.run_folder(episode))
            model = {"model": run.last("planner").get("model")}
            for name, version in (run.last("ready").get("versions", {}) | model).items():
                if version:
                    seen.setdefault(name, set()).add(version)
    return {name: ", ".join(sorted(versions)) for name, versions in seen.items()}


def _mean(values: list[float]) -> float | None:
    return round(statistics.fmean(values), 3) if values else None
