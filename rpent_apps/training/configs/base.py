"""What training needs to know of any library's config."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict

from rpent.files.yamlfiles import INTEGER, NUMBER

SEED, SAVE_INTERVAL = 42, 50


def _unquoted(value: Any) -> Any:
    """A library would fail on "0.95" without naming the key, and take "false" for true."""
    if isinstance(value, dict):
        return {key: _unquoted(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_unquoted(each) for each in value]
    if not isinstance(value, str):
        return value
    if NUMBER.fullmatch(value):
        return int(value) if INTEGER.fullmatch(value) else float(value)
    return {"true": True, "false": False}.get(value.lower(), value)


ForLibrary = Annotated[Any, AfterValidator(_unquoted)]
"""A value whose type only the library knows."""


@dataclass(frozen=True)
class TrainingPlan:
    """Flags come before these."""

    horizon: int
    """Each env's steps in an iteration."""
    iterations: int
    seed: int
    save_interval: int = SAVE_INTERVAL
    resume: bool = False
    load_run: str | None = None
    load_checkpoint: str | None = None


class ExtensibleConfig(BaseModel):
    """A section of which we read a few keys. The library gets them all, and judges the rest."""

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, ForLibrary]


class AgentConfig(BaseModel):
    """The base of each RL library's config, which can state its `TrainingPlan`."""

    @abstractmethod
    def plan(self, num_envs: int) -> TrainingPlan: ...
