"""What training needs to know of any library's config."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

SEED, SAVE_INTERVAL = 42, 50


@dataclass(frozen=True)
class Plan:
    """Flags come before these."""

    horizon: int
    """Each env's steps in an iteration."""
    iterations: int
    seed: int
    save_interval: int = SAVE_INTERVAL
    resume: bool = False
    load_run: str | None = None
    load_checkpoint: str | None = None


class Open(BaseModel):
    """A section of which we read a few keys. The library gets them all, and judges the rest."""

    model_config = ConfigDict(extra="allow")


class AgentConfig(BaseModel):
    @abstractmethod
    def plan(self, num_envs: int) -> Plan: ...
