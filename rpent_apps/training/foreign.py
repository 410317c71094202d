"""Runs a user's or a library's code, and turns its exceptions into one-line errors."""

from __future__ import annotations

import contextlib
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rpent.errors import BadInput, RpentError, describe
from rpent.rl.env import BatchedEnv
from rpent.rl.task import RlTask
from rpent.rl.tasks import find_task


@contextlib.contextmanager
def blaming(kind: type[RpentError], what: str, log: Path | None = None) -> Iterator[None]:
    """Raise a foreign error as `kind`, in one line. Its traceback is added to `log`."""
    try:
        yield
    except RpentError:
        raise
    except Exception as error:
        if log:
            with contextlib.suppress(OSError), log.open("a", encoding="utf-8") as file:
                traceback.print_exc(file=file)
        said = " ".join(describe(error).split())[:400].removesuffix(".")
        more = f"{log} has the traceback" if log else "--verbose shows the traceback"
        raise kind(f"{what}: {said}. {more}.") from error


def import_named(name: str, flag: str) -> Any:
    with blaming(BadInput, f"{flag} {name} is not module:name, installed or in this folder"):
        return pkgutil.resolve_name(name)


def call_back(name: str | None) -> None:
    """Run `--external_callback`, with the working folder importable as under `python -m`."""
    sys.path.append(str(Path.cwd()))
    if name is not None:
        with blaming(BadInput, f"--external_callback {name} failed"):
            import_named(name, "--external_callback")()


def task_named(name: str) -> RlTask:
    try:
        return find_task(name)
    except BadInput as error:
        raise BadInput(f"{error} A task of your own needs --external_callback.") from None


@contextlib.contextmanager
def opened(task: RlTask, num_envs: int, seed: int, films: bool = False) -> Iterator[BatchedEnv]:
    from bridges.rl.adapters.contract import check_env

    with blaming(BadInput, f"The task {task.name} cannot make its env"):
        env = task.make(num_envs=num_envs, seed=seed, render_mode="rgb_array" if films else None)
    check_env(env, "close", "step_dt", "max_episode_length")
    with contextlib.closing(env):
        yield env
