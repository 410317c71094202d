"""`sweep.json`: what a sweep measures. A sweep resumes only under the same settings."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from bridges.planners.flags import PlannerFlags
from rpent.files.jsonfiles import dumps, plain
from rpent.memory import PLANS
from rpent.registry import load_robot
from rpent.version import __version__
from rpent_apps.evaluation.sweep import FORMAT_VERSION
from rpent_apps.evaluation.sweep.code import Code
from rpent_apps.evaluation.sweep.grid import Job


class Settings(BaseModel):
    """A sweep's robot, planner and grid of suites, tasks and seeds."""

    format_version: int = FORMAT_VERSION
    rpent: str = __version__
    robot: str
    suites: list[str | None]
    tasks: list[int | str | None]
    seeds: list[int | None]
    options: dict[str, Any]
    """The robot's flags. One whose default differs from episode to episode is null."""
    planner: dict[str, Any]
    files: dict[str, str]
    """The SHA-256 of the recipe, plans or robot file that each flag names, and of other files by
    their paths."""
    id: str | None = None
    """Each of its runs has the same as `sweep` in its header. Older sweeps have none."""
    code: list[Code] = []
    inert: list[str] = []
    """The robot's flags that have no effect."""

    @property
    def episodes(self) -> int:
        return len(self.suites) * len(self.tasks) * len(self.seeds)

    def differences(self, wanted: Settings) -> list[str]:
        """How `wanted` departs from these settings, in terms of flags."""
        old, new = self.flags(), wanted.flags()
        if self.robot == wanted.robot and new.keys() - old.keys():
            old = flag_defaults(self.robot) | old
        found = [
            f"--{name.replace('_', '-')} was {dumps(old[name]):.80}, not {dumps(value):.80}"
            for name, value in new.items()
            if old.get(name, value) != value
        ]
        found += [
            f"{new.get(name, name)} has changed"
            for name, digest in wanted.files.items()
            if self.files.get(name, digest) != digest and old.get(name) == new.get(name)
        ]
        return found

    def flags(self) -> dict[str, Any]:
        """Every flag by its name, the grid's too."""
        axes = self.model_dump(include={"suites", "tasks", "seeds"})
        ordered = {name: sorted(values, key=str) for name, values in axes.items()}
        return {"robot": self.robot, **ordered, **self.options, **self.planner}


def flag_defaults(robot: str) -> dict[str, Any]:
    """A sweep that is older than a flag ran as the flag's default does."""
    models = (load_robot(robot).get_env_spec().options, PlannerFlags)
    fields = {name: field for model in models for name, field in model.model_fields.items()}
    optional = {name: field for name, field in fields.items() if not field.is_required()}
    return {name: plain(f.get_default(call_default_factory=True)) for name, f in optional.items()}


def settings_of(robot: str, jobs: Sequence[Job], flags: PlannerFlags) -> Settings:
    options, paths = jobs[0].options, named_paths(flags)
    others = {str(path): path for path in options.files()}
    own = [job.options.task_file for job in jobs]
    varying = {*options.sweep_axes().values(), str(options.task_file_flag)}
    shared = {name: path for name, path in named_paths(options).items() if name not in varying}
    dumped = options.model_dump(mode="json", exclude=varying)
    for name in dumped:
        if any(getattr(job.options, name) != getattr(options, name) for job in jobs):
            dumped[name] = None
    return Settings(
        id=secrets.token_hex(8),
        inert=list(options.inert_flags),
        robot=robot,
        suites=list(dict.fromkeys(job.suite for job in jobs)),
        tasks=list(dict.fromkeys(job.task for job in jobs)),
        seeds=list(dict.fromkeys(job.seed for job in jobs)),
        options=dumped,
        planner=flags.model_copy(update=paths).model_dump(mode="json"),
        files={
            name: _digest(path, flags.planner) for name, path in (paths | shared | others).items()
        }
        | {f"{file.name}.{options.task_file_flag}": file.sha256 for file in own if file},
    )


def named_paths(flags: BaseModel) -> dict[str, Path]:
    """The files and folders that a planner's or a robot's flags name."""
    return {name: value.expanduser().resolve() for name, value in flags if isinstance(value, Path)}


def files_of(path: Path) -> list[Path]:
    """All that a planner reads through this path: a folder's files, or a plan and its anchors."""
    if path.is_dir():
        return sorted(filter(Path.is_file, path.rglob("*")))
    anchors = path.with_name(path.name.replace("_plan.json", "_anchors.json"))
    return sorted(filter(Path.is_file, {path, anchors}))


def _digest(path: Path, planner: str) -> str:
    """The SHA-256 of a path's files. In a memory, only the published ones that are read."""
    files = files_of(path / PLANS if path.is_dir() and planner in ("flash", "replay") else path)
    files = [file for file in files if not file.is_relative_to(path / "_internal")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
