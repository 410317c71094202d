"""A task that an operator judges."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Task:
    """A task's instruction for the agent, and any limits on its motion."""

    name: str
    instruction: str
    success_criteria: str
    constraints: tuple[str, ...]
    limits: Mapping[str, float] = field(default_factory=dict)
    """Limits that apply in this task if they are below the robot file's."""
