"""A comparison as lines of text, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rpent.files.jsonfiles import dumps
from rpent_apps.evaluation.sweep import EPISODES

_LISTED = 10


def account(comparison: Mapping[str, Any]) -> Iterator[str]:
    for side in "ab":
        about = comparison[side]
        yield f"{side.upper()}: {about['folder']} ({about['model'] or about['planner']})"
        if about["unscored"] or about["unpaired"]:
            yield (
                f"   Left out: {about['unscored']} not scored, and {about['unpaired']} that the "
                "other has not scored."
            )
    for name, score in comparison["scores"].items():
        yield ""
        yield from _figures(name, score)
        for each in score["differing"][:_LISTED]:
            worse = "b" if each["better"] == "a" else "a"
            folder = Path(comparison[worse]["folder"], EPISODES, each[worse])
            yield f"  Only {worse.upper()} failed: {folder} ({each['cause']})"
        if (more := len(score["differing"]) - _LISTED) > 0:
            yield f"  The page lists {more} more."
    yield ""
    yield "Settings that differ:" if comparison["settings"] else "No recorded setting differs."
    for each in comparison["settings"]:
        flag = f"--{each['name'].replace('_', '-')}"
        name = {"flag": flag, "file": f"SHA-256 of {each['name']}"}.get(each["kind"], each["name"])
        yield f"  {name}: {dumps(each['a']):.80} in A, {dumps(each['b']):.80} in B"


def _figures(name: str, score: Mapping[str, Any]) -> Iterator[str]:
    pairs, tasks = score["pairs"], len(score["tasks"])
    yield f"{name.capitalize()}, of {pairs} paired episodes in {tasks} task{'s' * (tasks > 1)}:"
    for side in "ab":
        own = score[side]
        interval = _interval(own["interval_95"], ".1f")
        yield f"  {side.upper()}      {own['count']}, {own['rate']:.1%} ({interval})"
    interval = _interval(score["interval_95"], "+.1f")
    yield f"  B - A  {100 * score['difference']:+.1f} points ({interval})"
    if score["p_tasks"] is not None:
        yield f"  For tasks like these:  p = {score['p_tasks']:.2g} (sign-flip test over tasks)"
    yield (
        f"  For these very tasks:  p = {score['p_episodes']:.2g} (McNemar's test; only A "
        f"{score['only_a']}, only B {score['only_b']})"
    )


def _interval(ends: Sequence[float], style: str) -> str:
    return f"95% interval {100 * ends[0]:{style}} to {100 * ends[1]:{style}}"
