"""The measures of `benchmarks.speed` whose baseline is the release, checked out from git."""

from __future__ import annotations

import compileall
import io
import os
import random
import statistics
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

from rpent.installation import ROOT

COMMIT = "1d71b00"
SUITES = "libero_object_swap,libero_spatial_swap,libero_goal_swap"
NOTES = 2000


@dataclass(frozen=True)
class Checkout:
    """A copy of the source, and the module that is its command line."""

    root: Path
    module: str

    @property
    def arguments(self) -> list[str]:
        return ["-P", "-m", self.module]

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {"PYTHONPATH": str(self.root)}

    def timed(self, *words: str | Path) -> float:
        """The seconds that `rpent` takes with these words."""
        started = time.perf_counter()
        command = [sys.executable, *self.arguments, *words]
        subprocess.run(command, env=self.environment, check=True, capture_output=True)
        return time.perf_counter() - started


OURS = Checkout(ROOT, "rpent_apps.cli")


def check_out(folder: Path) -> Checkout:
    archive = subprocess.run(
        ["git", "archive", COMMIT], cwd=ROOT, check=True, stdout=subprocess.PIPE
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    compileall.compile_dir(folder, quiet=1)
    return Checkout(folder, "bridges.cli")


def cold_sweep(checkout: Checkout, folder: Path) -> float:
    """The seconds of a Flash sweep of 12 tasks and 5 seeds on two workers, with an empty cache."""
    os.environ["RPENT_CACHE_DIR"] = str(folder / "cache")
    grid = ["--suites", SUITES, "--tasks", "0-3", "--seeds", "10-14", "--workers", "2"]
    return checkout.timed(
        "eval", "--robot", "libero", "--planner", "flash", *grid, "--output-dir", folder / "sweep"
    )


def shell_call(checkout: Checkout) -> float:
    """The median seconds of `rpent call view_env_state`, to the server that is running."""
    return statistics.median(checkout.timed("call", "view_env_state") for _ in range(7))


def write_notes(folder: Path) -> None:
    """A memory whose notes each have front matter and 150 words drawn from the manual."""
    words = (ROOT / "docs" / "manipulation.md").read_text(encoding="utf-8").split()
    words, draw = [word for word in words if word.isalpha()], random.Random(0)
    (folder / "global").mkdir(parents=True)
    for number in range(NOTES):
        title, when, body = (" ".join(draw.choices(words, k=count)) for count in (5, 12, 150))
        (folder / "global" / f"note_{number}.md").write_text(
            f"---\nscope: global\nkind: strategy\ntitle: {title}\napplies_when: {when}\n"
            f"confidence: probable\nevidence:\n  cells: [a_t1_s1, a_t1_s2]\n---\n\n{body}\n",
            encoding="utf-8",
        )
