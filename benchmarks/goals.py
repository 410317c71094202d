"""One call for each goal: `python -m benchmarks.goals --tasks even --seeds 10 12`.

The simulator chooses only the tool, the pixel and the relation, and judges the outcome. A goal gets
one pick and one place, or one call that opens, shuts or turns. Each result's `holding`, `placed`
and `disturbed` is also compared with what really happened.
"""

from __future__ import annotations

import argparse
import csv
import math
import re
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robots import libero
from robots.libero.options import LiberoOptions
from rpent.episode.caller import Caller
from rpent.episode.env_process import load_task
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import RpentError
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service

# Between these two, a thing may or may not be reported as disturbed.
_STILL_M, _MOVED_M = 0.005, 0.02
_TECHNIQUES = {
    "door": "(open|close) microwave",
    "slope": "wine_rack",
    "shelf": r"shelf_\d_\w+_region",
    "drawer": r"cabinet_\d_\w+_region",
    "knob": "turno",
    "compartment": "caddy_1_",
    "handle": "frypan|moka",
    "stacking": r"bowl_\d \w+bowl_\d\b",
    "beside": "(front|back|left|right)_region",
}
_TOOLS = {"open": "open_part", "close": "close_part", "turnon": "turn_knob", "turnoff": "turn_knob"}


@dataclass
class Trial:
    """One episode under the oracle."""

    gate: Gate
    env: RpcClient
    images: bool
    claims: Counter[tuple[str, str]]
    calls: list[str] = field(default_factory=list)
    cause: str = ""

    def carry_out(self, goal: list[str]) -> None:
        aim, step = self.env.call("truth.aim", goal), self.gate.episode.observations.latest
        if None in aim.values():
            self.cause = self.cause or "hidden from the scene camera"
        elif len(goal) == 2:
            how = {"to": goal[0].removeprefix("turn")} if goal[0].startswith("turn") else {}
            self.call(_TOOLS[goal[0]], goal, point=aim["point"], **how)
        else:
            where = {"point": aim["to"], "relation": aim["relation"]}
            if self.call("pick", goal, point=aim["point"], then_place=where).get("holding"):
                self.call("place", goal, **where, step=step)
        if not self.env.call("truth.holds", goal):
            self.cause = self.cause or f"{self.calls[-1].split()[0]}: ended well, goal not met"

    def call(self, tool: str, goal: list[str], **arguments: Any) -> dict[str, Any]:
        before, meant = self.env.call("truth.state"), self.env.call("truth.riders", goal[1])
        try:
            reply = self.gate.call(tool, arguments, Caller(wants_images=self.images))
        except RpentError as error:
            self.calls.append(f"{tool} {arguments} refused: {error}")
            self.cause = self.cause or f"{tool}: refused"
            return {}
        result: dict[str, Any] = reply.data["log"]["result"]
        self.calls.append(f"{tool} {arguments} {result}")
        if not result["reached"]:
            self.cause = self.cause or f"{tool}: {result['stop_reason']}"
        after = self.env.call("truth.state")
        if "holding" in result:
            self._score("holding", result["holding"], bool(after["held"]))
        if "placed" in result:
            self._score(
                "placed", result["placed"], self.env.call("truth.holds", goal) and not after["held"]
            )
        moves = [
            math.dist(place[:3], before["places"][name][:3])
            for name, place in after["places"].items()
            if name not in (goal[1], *meant)
        ]
        if not _STILL_M < (most := max(moves, default=0)) < _MOVED_M:
            said = result["disturbed"]
            unknown = said is None or (said and all(each["moved_m"] is None for each in said))
            self._score("disturbed", None if unknown else bool(said), most > _STILL_M)
        return result

    def _score(self, name: str, said: bool | None, true: bool) -> None:
        word = "unknown" if said is None else "right" if said == true else f"falsely {said}".lower()
        self.claims[name, word] += 1
        self.calls[-1] += f" [{name}: {word}]" * (word != "right")


def technique(goals: list[list[str]]) -> str:
    """The hardest technique that a task needs, judged by the words in its goals."""
    words = " ".join(word for goal in goals for word in goal)
    return next((name for name, cue in _TECHNIQUES.items() if re.search(cue, words)), "from above")


def run(
    env: RpcClient, options: LiberoOptions, folder: Path, claims: Counter[Any], images: bool
) -> dict[str, Any]:
    load_task(env, options)
    shutil.rmtree(folder, ignore_errors=True)
    started = time.monotonic()
    with Episode(libero.get_env_spec(), options, folder, env=env) as episode:
        episode.wait_ready()
        trial = Trial(Gate(episode, libero.get_toolkit()), env, images, claims)
        goals = env.call("truth.begin")
        for goal in goals:
            trial.carry_out(goal)
    verdict = env.call("truth.verdict")
    clean = episode.success and verdict["clean"]
    row = {
        "task": options.tag().rpartition("_s")[0],
        "seed": options.seed,
        "depth_noise": options.depth_noise or "",
        "technique": technique(goals),
        "solved": int(episode.success),
        "clean": int(clean),
        "steps": episode.run.action_count,
        "cause": " ".join(verdict["reasons"]) if episode.success else trial.cause,
    }
    print(*row.values(), f"{time.monotonic() - started:.0f} s", flush=True)
    (folder / "calls.txt").write_text("\n".join(trial.calls) + "\n")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", default=["libero_90"])
    parser.add_argument("--tasks", nargs="+", default=["even"], help="even, odd, or numbers")
    parser.add_argument("--bddl", type=Path, nargs="+", help="task files, in place of those two")
    parser.add_argument("--seeds", type=int, nargs=2, default=[10, 12], metavar=("FROM", "BELOW"))
    parser.add_argument("--depth-noise", choices=["d455"])
    parser.add_argument("--images", action="store_true", help="render every step, as for an agent")
    parser.add_argument(
        "--output-dir", type=Path, help="keep the run folders and outcomes.csv here"
    )
    flags = parser.parse_args()
    named = {"even": range(0, 90, 2), "odd": range(1, 90, 2)}
    numbers = [n for word in flags.tasks for n in named.get(word) or [int(word)]]
    tasks = [{"bddl": path} for path in flags.bddl or ()]
    tasks = tasks or [{"suite": suite, "task": n} for suite in flags.suites for n in numbers]
    claims: Counter[tuple[str, str]] = Counter()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Service("env", "benchmarks.goal_truth_env", [], Path(scratch, "env.log")) as service,
    ):
        root, rows = flags.output_dir or Path(scratch), []
        for task in tasks:
            for seed in range(*flags.seeds):
                options = LiberoOptions(
                    **task, seed=seed, until_finish=True, depth_noise=flags.depth_noise
                )
                rows.append(
                    run(service.connect(), options, root / options.tag(), claims, flags.images)
                )
        with (root / "outcomes.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    print(
        *(f"{sum(row[key] for row in rows)} {key}," for key in ("solved", "clean")),
        f"of {len(rows)}.",
    )
    for name in sorted({row["technique"] for row in rows}):
        own = [row for row in rows if row["technique"] == name]
        print(
            f"  {name}:", *(sum(row[key] for row in own) for key in ("solved", "clean")), len(own)
        )
    for cause, count in Counter(row["cause"] for row in rows if not row["solved"]).most_common():
        print(f"  {count} {cause}")
    for (name, word), count in sorted(claims.items()):
        print(f"{name} {word}: {count}")


if __name__ == "__main__":
    main()
