"""The tables of docs/results.md, from two finished sweeps.

Usage: `python -m benchmarks.score FLASH_SWEEP REPLAY_SWEEP OUTCOMES.csv`
"""

from __future__ import annotations

import csv
import re
import statistics
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rpent.files.jsonfiles import read_lines

Result = dict[str, Any]

# The control steps that openpi's LIBERO evaluation allows an episode of each family.
STEP_LIMITS = {"spatial": 220, "object": 280, "goal": 300, "10": 520}
SUITES = [f"libero_{family}_{regime}" for family in STEP_LIMITS for regime in ("task", "swap")]
CAUSES = {
    "is not in view": "An anchor was not found",
    "holds nothing": "A grasp failed three times",
    "short of its target": "A move was blocked",
    "ran every step": "Every step passed its check, but the goal was not met",
}


def read(folder: Path) -> list[Result]:
    """The results of a sweep, or of several that lie in one folder."""
    results = [result for path in folder.rglob("results.jsonl") for _, result in read_lines(path)]
    return sorted(results, key=lambda r: (SUITES.index(r["suite"]), r["task"], r["seed"]))


def in_time(result: Result) -> bool:
    return result["success"] and result["steps"] <= STEP_LIMITS[result["suite"].split("_")[1]]


def row(name: str, results: list[Result], measure: Callable[[Result], float], digits: int) -> None:
    groups = [results, *([r for r in results if r["suite"] == suite] for suite in SUITES)]
    means = [statistics.mean(map(measure, group)) for group in groups]
    print(f"| {name} | {means[0]:.{max(digits, 1)}f} |", *(f"{m:.{digits}f} |" for m in means[1:]))


def cause(result: Result) -> str:
    reason = result["reason"] or result["ending"]
    matches = (name for pattern, name in CAUSES.items() if re.search(pattern, reason))
    return next(matches, "A tool refused a step")


def main(flash_sweep: Path, replay_sweep: Path, outcomes: Path) -> None:
    flash, replay = read(flash_sweep), read(replay_sweep)
    row("Flash", flash, lambda result: 100 * result["success"], 0)
    row("Flash, within openpi's step limits", flash, lambda result: 100 * in_time(result), 0)
    row("Blind replay", replay, lambda result: 100 * result["success"], 0)
    row("Seconds an episode", flash, lambda result: result["seconds"], 1)
    row("Control steps", flash, lambda result: result["steps"], 0)

    failures = [result for result in flash if not result["success"]]
    for name, count in Counter(map(cause, failures)).most_common():
        cells = Counter(r["episode"].rpartition("_s")[0] for r in failures if cause(r) == name)
        print(f"| {name} | {count} | {', '.join(f'`{c}` ({n})' for c, n in cells.items())} |")

    with outcomes.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["suite", "task", "seed", "success", "steps", "replay_success", "reason"])
        for ours, blind in zip(flash, replay, strict=True):
            assert ours["episode"] == blind["episode"], "the sweeps differ in their episodes"
            where = [ours[key] for key in ("suite", "task", "seed")]
            scores = [int(ours["success"]), ours["steps"], int(blind["success"])]
            table.writerow([*where, *scores, ours["reason"]])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
