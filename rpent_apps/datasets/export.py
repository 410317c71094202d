"""Chooses the runs of an export, and records them on several workers."""

from __future__ import annotations

import contextlib
import queue
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rpent.errors import BadInput, Fault
from rpent.files.jsonfiles import write_json
from rpent.records.exploration import deciding_run, is_exploration
from rpent.records.run import Run
from rpent.registry import load_robot
from rpent_apps.datasets.lerobot import write_dataset
from rpent_apps.datasets.recording import NotReproduced, Recording, record
from rpent_apps.evaluation.sweep.folder import Sweep, is_sweep
from rpent_apps.evaluation.sweep.results import UNSCORED
from rpent_apps.evaluation.sweep.worker import WarmEnv


def chosen_runs(paths: Sequence[Path], *, unsolved: bool) -> list[Run]:
    """The distinct runs to export from these folders. All must be of one simulated robot."""
    found = {run.folder.resolve(): run for path in paths for run in _runs_in(path.expanduser())}
    moved = [run for run in found.values() if run.attempts and run.attempts[-1].actions]
    if not (runs := [run for run in moved if run.success or unsolved]):
        hint = " --include-unsolved takes the others." * bool(moved)
        raise BadInput(f"There is no solved run that moved in these folders.{hint}")
    if len(robots := sorted({run.robot for run in runs})) > 1:
        raise BadInput(f"A data set is of one robot, and these runs are of {', '.join(robots)}.")
    kind = load_robot(robots[0]).get_env_spec().options
    for run in runs:
        if not run.options(kind).simulated():
            raise BadInput(f"{run.folder} was not simulated here, so it cannot be rendered again.")
    return runs


def export(
    runs: Sequence[Run], out: Path, workers: int, python: str | None, say: Callable[[str], None]
) -> int:
    """Write the data set, whole or not at all. Returns how many episodes it has."""
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise BadInput(f"{out} is not empty. Give a new --out.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as name:
            kept = dict(_recorded(runs, Path(name), workers, python, say))
            if not kept:
                raise BadInput("Every run was left out, so there is nothing to export.")
            draft = Path(name, "dataset")
            write_dataset(draft, runs[0].robot, list(kept.values()))
            sources = [{"tag": run.tag, "success": run.success, **run.task} for run in kept]
            write_json(draft / "meta" / "rpent.json", {"episodes": sources})
            draft.replace(out)
    except OSError as error:
        raise Fault(f"Cannot write {out}: {error}") from error
    return len(kept)


def _recorded(
    runs: Sequence[Run], scratch: Path, workers: int, python: str | None, say: Callable[[str], None]
) -> Iterator[tuple[Run, Recording]]:
    spec = load_robot(runs[0].robot).get_env_spec()
    idle: queue.LifoQueue[WarmEnv] = queue.LifoQueue()

    def one(number: int, run: Run) -> Recording | NotReproduced:
        env = idle.get()
        try:
            return record(run, spec, env, scratch / str(number), python)
        except NotReproduced as error:
            return error
        finally:
            idle.put(env)

    threads = ThreadPoolExecutor(workers)
    with threads, contextlib.ExitStack() as stack:
        for number in range(workers):
            idle.put(env := WarmEnv(spec, scratch / f"env_{number}.log"))
            stack.callback(env.stop)
        # On an error or Ctrl-C no further run begins, and stopping the simulators ends those under
        # way.
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        for number, outcome in enumerate(threads.map(one, range(len(runs)), runs)):
            which = f"{number + 1} of {len(runs)}, {runs[number].tag}"
            if isinstance(outcome, Recording):
                say(f"{which}: {len(outcome.actions)} frames")
                yield runs[number], outcome
            else:
                say(f"{which}: left out, since {outcome}")


def _runs_in(path: Path) -> list[Run]:
    if not is_sweep(path):
        return [deciding_run(path) if is_exploration(path) else Run(path)]
    sweep = Sweep(path)
    played = [each for each in sweep.results.values() if each.ending not in (*UNSCORED, "no_plan")]
    return [Run(sweep.run_folder(name)) for name in sorted(each.episode for each in played)]
