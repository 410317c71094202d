"""A task that `rpent train` can teach."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rpent.rl.env import BatchedEnv


@dataclass(frozen=True)
class RlTask:
    """How to make a task's env, and how to configure each library for it."""

    name: str
    make: Callable[..., BatchedEnv]
    """Called with the keywords `num_envs`, `seed` and `render_mode` (None or "rgb_array")."""
    summary: str = ""
    agents: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By library, the settings in which this task differs from that library's default config."""
