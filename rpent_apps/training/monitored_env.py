"""Follows training from the env's side, which is the same under every library."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from rpent.rl.env import BatchedEnv


class MonitoredEnv:
    """Wraps an env to record its episodes' returns and logs."""

    def __init__(self, env: BatchedEnv, before_step: Callable[[], None]) -> None:
        """`before_step` may save or stop, as no library steps the env during an update."""
        self._env, self._before_step = env, before_step
        self._returns: Any = 0.0
        self._sums: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = defaultdict(int)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def step(self, action: torch.Tensor) -> tuple[Any, ...]:
        self._before_step()
        _, reward, terminated, truncated, extras = result = self._env.step(action)
        ended, returns = terminated | truncated, self._returns + reward
        if count := int(ended.sum()):
            for name, value in {"return": returns[ended], **extras.get("log", {})}.items():
                self._sums[name] += float(torch.as_tensor(value).float().mean()) * count
                self._counts[name] += count
        self._returns = returns * ~ended
        return result

    def take_scores(self) -> dict[str, float]:
        """The mean return and `log` of the episodes that ended since the last call."""
        scores = {name: total / self._counts[name] for name, total in self._sums.items()}
        self._sums.clear()
        self._counts.clear()
        return scores
