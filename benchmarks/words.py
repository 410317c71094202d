"""The tables of docs/words.md: `python -m benchmarks.words OUTCOMES.csv SWEEP [SWEEP ...]`."""

from __future__ import annotations

import csv
import re
import statistics
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from rpent.files.jsonfiles import read_json, read_lines

Row = dict[str, Any]

# A load that ends this far from its goal was sent to another thing, and not just set down badly.
_ELSEWHERE_CM = 12


def cause(result: Row) -> str:
    """Words, grounding or skill: as the planner gave up, or else as a replay shows.

    A sentence that was misread without the planner noticing counts as grounding or skill.
    """
    if result["success"]:
        return ""
    if result["cause"] == "wrong_object":
        return "grounding"
    if said := result["stats"].get("gave_up"):
        return str(said)
    if "is not in view" in (result["reason"] or "") or result["cause"] == "part_not_moved":
        return "grounding"
    gaps = re.findall(r"unmet by ([\d.]+) cm", result["why"] or "")
    far = any(float(gap) > _ELSEWHERE_CM for gap in gaps)
    return "grounding" if far and result["cause"] == "misplaced" else "skill"


def rows_of(folder: Path) -> list[Row]:
    planner = read_json(folder / "sweep.json")["planner"]["planner"]
    return [
        {"planner": planner}
        | {key: result[key] for key in ("suite", "task", "seed")}
        | {"solved": int(result["success"])}
        | {"clean": "" if result["clean"] is None else int(result["clean"])}
        | {"steps": result["steps"], "seconds": round(result["seconds"], 1)}
        | {"cause": cause(result), "why": result["reason"] or result["why"] or ""}
        for _, result in read_lines(folder / "results.jsonl")
    ]


def groups_of(row: Row) -> list[str]:
    suite = row["suite"]
    if suite == "libero_90":
        return [f"libero_90, {'odd' if row['task'] % 2 else 'even'} tasks"]
    variant = "_".join(suite.split("_")[2:])
    return [suite, "PRO" if variant in ("task", "swap") else f"all {variant or 'standard'}"]


def main(outcomes: Path, *sweeps: Path) -> None:
    rows = [row for sweep in sweeps for row in rows_of(sweep)]
    rows.sort(key=lambda row: [row[key] for key in ("planner", "suite", "task", "seed")])
    groups = defaultdict(list)
    for row in rows:
        for name in groups_of(row):
            groups[row["planner"], name].append(row)
    for (planner, name), own in sorted(groups.items()):
        solved, clean = (sum(row[key] == 1 for row in own) for key in ("solved", "clean"))
        seconds = sorted(row["seconds"] for row in own)
        print(
            f"{planner}, {name}: {solved} of {len(own)} ({solved / len(own):.1%}), {clean} clean;",
            f"mean {statistics.mean(seconds):.1f} s, median {statistics.median(seconds):.1f} s,",
            f"{sum(each > 20 for each in seconds)} over 20 s;",
            dict(Counter(row["cause"] for row in own if row["cause"])),
        )
    with outcomes.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
