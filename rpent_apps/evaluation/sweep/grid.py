"""Turns `--suites`, `--tasks` and `--seeds` into episodes, and checks them before any starts."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bridges import planners
from bridges.planners.flags import PlannerFlags
from rpent.errors import BadInput, unknown
from rpent.files.validation import explain_flag
from rpent.registry import RobotPackage
from rpent.spec import EnvSpec, RobotOptions

AXES = ("suite", "task", "seed")
MAX_EPISODES = 1_000_000
_RANGE = re.compile(r"(\d+)\s*-\s*(\d+)")


@dataclass(frozen=True)
class Job:
    """One episode of a sweep. An axis that the robot lacks is None."""

    name: str
    suite: str | None
    task: int | str | None
    seed: int | None
    options: RobotOptions

    @property
    def scene(self) -> tuple[str | None, int | str | None]:
        """The suite and task. Episodes that share them differ only by their seed."""
        return self.suite, self.task


def parse_values(flag: str, text: str) -> list[int | str]:
    """`0-2,7` is 0, 1, 2 and 7. A word stays a word, and a repeat counts once."""
    values: list[int | str] = []
    for part in filter(None, map(str.strip, text.split(","))):
        if not (match := _RANGE.fullmatch(part)):
            values.append(int(part) if part.isdecimal() else part)
            continue
        first, last = map(int, match.groups())
        if not 0 <= last - first < MAX_EPISODES:
            raise BadInput(f"{flag} {part}: a range runs upwards, over {MAX_EPISODES:,} at most.")
        values += range(first, last + 1)
    if not values:
        raise BadInput(f"{flag} is empty. Give a list with commas, or a range like 0-9.")
    return list(dict.fromkeys(values))


def make_jobs(
    spec: EnvSpec, shared: Mapping[str, Any], given: Mapping[str, str | None]
) -> list[Job]:
    """Every combination of the axes in `given`, each with the options in `shared`."""
    fields = spec.options.sweep_axes()
    values: dict[str, Sequence[Any]] = {}
    if (flag := spec.options.task_file_flag) and shared.get(flag) is not None:
        values[flag] = _task_files(shared[flag], flag, given.get("task"))
        given = {**given, "task": None}
    for axis, text in given.items():
        if text is not None and axis not in fields:
            raise BadInput(f"The {spec.name} robot has no {axis}s. Leave out --{axis}s.")
        if text is not None:
            values[fields[axis]] = parse_values(f"--{axis}s", text)
    if (count := math.prod(map(len, values.values()))) > MAX_EPISODES:
        raise BadInput(f"That is {count:,} episodes. A sweep holds {MAX_EPISODES:,} at most.")
    episodes = [
        _options(spec, {**shared, **dict(zip(values, point, strict=True))})
        for point in itertools.product(*values.values())
    ]
    tags_differ = len({options.tag() for options in episodes}) == len(episodes)
    jobs = []
    for number, options in enumerate(episodes):
        suite, task, seed = (getattr(options, fields[a]) if a in fields else None for a in AXES)
        task = options.task_file.name if options.task_file else task
        name = options.tag() if tags_differ else f"{options.tag()}_{number}"
        jobs.append(Job(name, suite, task, seed, options))
    return jobs


def check_jobs(robot: RobotPackage, jobs: Sequence[Job], flags: PlannerFlags) -> dict[str, str]:
    """Raise if a job cannot run. Returns the reason for each episode that has no plan."""
    if flags.interactive:
        raise BadInput("A sweep reads no typed lines. Leave out --interactive.")
    for job in jobs:
        if job.options.env_endpoint:
            raise BadInput("A sweep starts its own env processes. Leave out --env-endpoint.")
        job.options.check()
        job.options.models()
    return unplanned_jobs(robot, jobs, flags)


def unplanned_jobs(robot: RobotPackage, jobs: Sequence[Job], flags: PlannerFlags) -> dict[str, str]:
    spec, toolkit, unplanned = robot.get_env_spec(), robot.get_toolkit(), {}
    for scene, job in {job.scene: job for job in jobs}.items():
        try:
            planners.prepare(flags, spec, job.options, toolkit)
        except planners.NoPlan as error:
            unplanned[scene] = str(error)
    return {job.name: unplanned[job.scene] for job in jobs if job.scene in unplanned}


def _task_files(path: Path, suffix: str, names: str | None) -> list[Path]:
    """The user's own tasks: one file, or those of a folder that `--tasks` names, or all of them."""
    found = sorted(path.glob(f"[!.]*.{suffix}")) if path.is_dir() else [path]
    if not (files := {file.stem: file for file in found}):
        raise BadInput(f"{path} holds no .{suffix} file.")
    wanted = files if names is None else dict.fromkeys(map(str.strip, names.split(",")))
    for name in wanted:
        if name not in files:
            raise unknown("task", name, files)
    return [files[name] for name in wanted]


def _options(spec: EnvSpec, values: Mapping[str, Any]) -> RobotOptions:
    try:
        return spec.options.model_validate(values)
    except ValidationError as error:
        plurals = {name: f"{axis}s" for axis, name in spec.options.sweep_axes().items()}
        text = explain_flag(error.errors()[0], plurals)
        raise BadInput(re.sub(r"--(suite|task)\b(?![-])", r"--\1s", text)) from error
