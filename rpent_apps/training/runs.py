"""A training run's folder: claiming one, and finding one and its checkpoints."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from rpent.errors import BadInput
from rpent.files.jsonfiles import check_version, read_json, write_json
from rpent.files.validation import validated
from rpent.records.writer import claim_folder
from rpent_apps.training import Library

FORMAT_VERSION = 1
RECORD, CONFIG, LOG, CHECKPOINTS = "training.json", "agent.yaml", "train.log", "checkpoints"
ONNX, TORCHSCRIPT, DESCRIPTION = "policy.onnx", "policy.pt", "policy.json"
LOGS = Path("logs")

_CHECKPOINT = re.compile(r"model_(\d+)\.\w+")


class Record(BaseModel):
    """A training run's saved settings, which `--resume` uses for the flags that it is not given."""

    rl_library: Library
    task: str
    num_envs: PositiveInt
    seed: NonNegativeInt
    max_iterations: PositiveInt
    resumed_from: str | None = None
    started: str = ""


class TrainingRun:
    """The folder of one training run, with its record and checkpoints."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        content = read_json(folder / RECORD)
        check_version(content, folder / RECORD, FORMAT_VERSION)
        self.record = validated(Record, content, folder / RECORD)

    def checkpoint(self, pattern: str | None = None) -> Path:
        """The latest checkpoint whose name matches. A number selects that iteration."""
        pattern = rf"model_{pattern}\." if pattern and pattern.isdigit() else pattern
        saved = checkpoints(self.folder)
        if matching := _matching(pattern, saved, "--load_checkpoint"):
            return matching[-1]
        if not saved:
            raise BadInput(f"{self.folder} has no checkpoint yet. Train it without --resume.")
        raise BadInput(f"No checkpoint of {self.folder} matches {pattern!r}.{_latest(saved)}")


def checkpoints(folder: Path) -> list[Path]:
    """A run's checkpoints, oldest first."""
    named = [path for path in folder.glob(f"{CHECKPOINTS}/*") if _CHECKPOINT.fullmatch(path.name)]
    return sorted(named, key=iteration_of)


def checkpoint_path(folder: Path, iteration: int, suffix: str) -> Path:
    return folder / CHECKPOINTS / f"model_{iteration}{suffix}"


def iteration_of(checkpoint: Path) -> int:
    return int(checkpoint.stem.removeprefix("model_"))


def find_run(
    pattern: str | None, library: str | None, task: str | None, places: Sequence[Path] = (LOGS,)
) -> TrainingRun:
    """The run in the folder `pattern`, or else the latest in `places` whose name matches it."""
    if pattern and (given := Path(pattern.removesuffix(ONNX)).expanduser() / RECORD).is_file():
        run = TrainingRun(given.parent)
        if library not in (None, run.record.rl_library):
            raise BadInput(f"{pattern} was trained with {run.record.rl_library}, not {library}.")
        return run
    folders = sorted({path.parent for place in places for path in place.glob(f"*/{RECORD}")})
    runs = [TrainingRun(folder) for folder in _matching(pattern, folders, "--load_run")]
    fitting = [
        run
        for run in runs
        if library in (None, run.record.rl_library)
        and task in (None, run.record.task)
        and checkpoints(run.folder)
    ]
    if fitting:
        return max(fitting, key=lambda run: (run.record.started, run.folder.name))
    words = [task and f"of {task}", library and f"with {library}", pattern and f"named {pattern!r}"]
    raise BadInput(
        f"Found no trained run{''.join(f' {word}' for word in words if word)} in "
        f"{' or '.join(f'{place}/' for place in dict.fromkeys(places))}. "
        f"Give a run's folder, or make one with `rpent train`.{_latest(folders)}"
    )


@contextlib.contextmanager
def claimed(folder: Path | None, record: Record, continues: bool = False) -> Iterator[Path]:
    """Hold a new or empty folder, one whose run failed before its first checkpoint, or with
    `continues` one that holds this run."""
    if folder is None or not (folder / RECORD).is_file():
        if folder is not None and folder.is_dir() and any(folder.iterdir()):
            raise BadInput(f"{folder} is not empty. Give a new folder as --output-dir.")
        tag = re.sub(r"[^\w.-]", "_", f"{record.task}_{record.rl_library}")
        header = {"format_version": FORMAT_VERSION, **record.model_dump(exclude_unset=True)}
        folder = claim_folder(folder, tag, RECORD, header)
    elif not continues and (checkpoints(folder) or (folder / ONNX).exists()):
        raise BadInput(
            f"{folder} already holds a run. Give another --output-dir, or go on with it: --resume."
        )
    try:
        lock = filelock.FileLock(folder / ".lock", blocking=False).acquire()
    except filelock.Timeout as error:
        raise BadInput(f"{folder} is being trained now. Give another --output-dir.") from error
    with lock:
        yield folder.absolute()


def update_record(folder: Path, record: Record) -> None:
    write_json(folder / RECORD, read_json(folder / RECORD) | record.model_dump(exclude_unset=True))


def _matching(pattern: str | None, paths: Sequence[Path], flag: str) -> list[Path]:
    """The paths whose names match. Whole matches win, so that model_1 does not find model_100."""
    if pattern is None:
        return list(paths)
    try:
        form = re.compile(pattern)
    except re.error as error:
        raise BadInput(
            f"{flag} {pattern!r} is not a regular expression ({error}). Write .* for any text."
        ) from error
    whole = [path for path in paths if form.fullmatch(path.name) or form.fullmatch(path.stem)]
    return whole or [path for path in paths if form.match(path.name)]


def _latest(paths: Sequence[Path]) -> str:
    return f" The latest: {', '.join(path.name for path in paths[-3:])}." if paths else ""
