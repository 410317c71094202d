"""`python -m benchmarks.rl [LIBRARY...] [TASK...]`: how soon each RL library learns each task.

Run it on an idle machine. It takes about ten minutes on two cores. Each row is one `rpent train`
with the default config. Its checkpoints are then exported, and scored on fresh episodes. A time
runs from the command's launch until it wrote the first checkpoint that meets the target.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

from rpent.rl.tasks import find_task
from rpent_apps.training import Library
from rpent_apps.training.foreign import opened
from rpent_apps.training.play import policy_of, score
from rpent_apps.training.runs import TrainingRun, checkpoints, iteration_of

LIMIT_S, EPISODES, SEED = 300, 256, 1000
TARGETS = {
    "reach": ("error under 2 cm", lambda scores: scores["error"] < 0.02),
    "push": ("success of 80%", lambda scores: scores["success"] >= 0.8),
}
SAVE_INTERVAL = {"reach": 2, "push": 10}
COLUMNS = ["Task", "Library", "Target", "Met after", "Whole run", "Final error", "Final success"]


def scores_of(run: TrainingRun, checkpoint: Path | None = None) -> dict[str, float]:
    with opened(find_task(run.record.task), EPISODES, SEED) as env:
        return score(policy_of(run, checkpoint and checkpoint.name), env)


def row(task: str, library: str, folder: Path) -> list[str]:
    command = [sys.executable, "-m", "rpent_apps.cli", "train", "--output-dir", str(folder)]
    command += ["--rl_library", library, "--task", task]
    launched, cpu_s = time.time(), sum(os.times()[2:4])
    done = subprocess.run(
        [*command, "--save_interval", str(SAVE_INTERVAL[task])], capture_output=True, text=True
    )
    whole = f"{time.time() - launched:.0f} s ({sum(os.times()[2:4]) - cpu_s:.0f} CPU-s)"
    if done.returncode:
        sys.exit(done.stderr)
    run, (target, is_met), met = TrainingRun(folder), TARGETS[task], "MISSED"
    if first := next((each for each in checkpoints(folder) if is_met(scores_of(run, each))), None):
        seconds = first.stat().st_mtime - launched
        met = f"{seconds:.0f} s, iteration {iteration_of(first)}" + ", LATE" * (seconds > LIMIT_S)
    final = scores_of(run)
    ending = [f"{1000 * final['error']:.1f} mm", f"{final['success']:.0%}"]
    return [f"`{task}`", f"`{library}`", target, met, whole, *ending]


def main(chosen: set[str]) -> None:
    if others := chosen - {*TARGETS, *get_args(Library)}:
        sys.exit(f"Neither a library nor a task: {', '.join(others)}.")
    tasks = [task for task in TARGETS if task in chosen] or TARGETS
    libraries = [name for name in get_args(Library) if name in chosen] or get_args(Library)
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|", flush=True)
    for task in tasks:
        for library in libraries:
            with tempfile.TemporaryDirectory() as folder:
                print(f"| {' | '.join(row(task, library, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main(set(sys.argv[1:]))
