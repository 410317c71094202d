"""Finds the tasks that can be trained: the robots' own, and those that a user registers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from rpent.errors import BadInput, unknown
from rpent.registry import load_robot, robot_names
from rpent.rl.task import RlTask

if TYPE_CHECKING:
    from rpent.rl.env import BatchedEnv


_registered: dict[str, RlTask] = {}


def register_task(
    name: str,
    make: Callable[..., BatchedEnv],
    summary: str = "",
    agents: Mapping[str, Mapping[str, Any]] | None = None,
) -> None:
    """Add a task for the life of this process. The arguments are `RlTask`'s."""
    if name in _of_robots():
        raise BadInput(f"A robot already has the task {name!r}. Register yours by another name.")
    _registered[name] = RlTask(name, make, summary, agents or {})


def rl_tasks() -> dict[str, RlTask]:
    return _of_robots() | _registered


def find_task(name: str) -> RlTask:
    tasks = rl_tasks()
    if name not in tasks:
        raise unknown("task", name, tasks)
    return tasks[name]


def _of_robots() -> dict[str, RlTask]:
    specs = (load_robot(name).get_env_spec() for name in robot_names())
    return {task.name: task for spec in specs if spec.rl_tasks for task in spec.rl_tasks()}
