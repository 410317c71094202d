"""Pairs two sweeps' episodes by suite, task and seed, and works out `comparison.json`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rpent.errors import BadInput
from rpent_apps.evaluation.comparison import FORMAT_VERSION, inference
from rpent_apps.evaluation.comparison.settings import differing_settings
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.results import UNSCORED, Result
from rpent_apps.evaluation.sweep.summary import cause_of

Pair = tuple[Result, Result]
Outcome = Callable[[Result], bool | None]

SIDES = ("a", "b")
_SCORES: dict[str, Outcome] = {
    "solved": lambda result: result.success,
    "clean": lambda result: result.clean,
}


def compare(a: Sweep, b: Sweep) -> dict[str, Any]:
    """Every figure is over the pairs alone, and every difference is B's less A's."""
    if a.settings.robot != b.settings.robot:
        raise BadInput(
            f"The sweeps are of different robots: {a.settings.robot} and {b.settings.robot}."
        )
    in_a, in_b = _scored(a), _scored(b)
    pairs = [(in_a[key], in_b[key]) for key in sorted(in_a.keys() & in_b.keys(), key=_in_order)]
    if not pairs:
        raise BadInput(
            "The sweeps have no scored episode in common. Run both on the same suites, tasks and "
            "seeds."
        )
    scores = {}
    for name, outcome in _SCORES.items():
        if judged := [pair for pair in pairs if None not in map(outcome, pair)]:
            scores[name] = _score(judged, outcome)
    return {
        "format_version": FORMAT_VERSION,
        "robot": a.settings.robot,
        "a": _side(a, len(in_a) - len(pairs)),
        "b": _side(b, len(in_b) - len(pairs)),
        "scores": scores,
        "settings": differing_settings(a, b),
    }


def _scored(sweep: Sweep) -> dict[tuple[object, ...], Result]:
    scored = (each for each in sweep.results.values() if each.ending not in UNSCORED)
    return {(each.suite, each.task, each.seed): each for each in scored}


def _in_order(key: tuple[object, ...]) -> list[tuple[int, str]]:
    """Numbers by value, and then names."""
    return [(part, "") if isinstance(part, int) else (2**63, str(part)) for part in key]


def _side(sweep: Sweep, unpaired: int) -> dict[str, Any]:
    return {
        "folder": sweep.folder,
        **{key: sweep.settings.planner.get(key) for key in ("planner", "model")},
        "episodes": sweep.settings.episodes,
        "unscored": sweep.settings.episodes - len(_scored(sweep)),
        "unpaired": unpaired,
    }


def _score(pairs: Sequence[Pair], outcome: Outcome) -> dict[str, Any]:
    by_task: dict[object, list[Pair]] = {}
    for pair in pairs:
        by_task.setdefault((pair[0].suite, pair[0].task), []).append(pair)
    tasks = [_counts(group, outcome) for group in by_task.values()]
    # One task says nothing about others, so the figures are then about its seeds.
    clusters = tasks if len(tasks) > 1 else [_counts([pair], outcome) for pair in pairs]
    column = {key: [each[key] for each in clusters] for key in (*SIDES, "only_a", "only_b")}
    sizes, gains, losses = [each["pairs"] for each in clusters], column["only_b"], column["only_a"]

    def rate(side: str) -> dict[str, Any]:
        count, interval = sum(column[side]), inference.rate_interval(column[side], sizes)
        return {"count": count, "rate": round(count / len(pairs), 6), "interval_95": interval}

    by_tasks = inference.sign_flip_p([each["b"] - each["a"] for each in tasks])
    return {
        "pairs": len(pairs),
        **{side: rate(side) for side in SIDES},
        "only_a": sum(losses),
        "only_b": sum(gains),
        "difference": round((sum(gains) - sum(losses)) / len(pairs), 6),
        "interval_95": inference.difference_interval(gains, losses, sizes),
        "p_tasks": by_tasks if len(tasks) > 1 else None,
        "p_episodes": inference.mcnemar_p(sum(gains), sum(losses)),
        "tasks": tasks,
        "differing": [_differing(a, b, outcome) for a, b in pairs if outcome(a) != outcome(b)],
    }


def _counts(pairs: Sequence[Pair], outcome: Outcome) -> dict[str, Any]:
    """The figures of some pairs of one task."""
    outcomes = [(outcome(a), outcome(b)) for a, b in pairs]
    both, only_a, only_b = map(outcomes.count, [(True, True), (True, False), (False, True)])
    return {
        **pairs[0][0].model_dump(include={"suite", "task"}),
        "pairs": len(pairs),
        "a": both + only_a,
        "b": both + only_b,
        "only_a": only_a,
        "only_b": only_b,
    }


def _differing(a: Result, b: Result, outcome: Outcome) -> dict[str, Any]:
    """A pair that only the side `better` got right. `cause` and `why` are the other's."""
    worse = b if outcome(a) else a
    return {
        **a.model_dump(include={"suite", "task", "seed"}),
        "a": a.episode,
        "b": b.episode,
        "better": "a" if worse is b else "b",
        "cause": cause_of(worse),
        "why": worse.why or worse.reason,
    }
