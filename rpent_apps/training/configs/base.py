"""What training needs to know of any library's config."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict

from rpent.files.yamlfiles import INTEGER, NUMBER

SEED, SAVE_INTERVAL = 42, 50


def _unquoted(value: Any) -> Any:
    """Turn quoted numbers and booleans into values: a library would take "false" for true."""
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
    """The settings that training reads from a library's config. Flags override them."""

    horizon: int
    """Each env's steps in an iteration."""
    iterations: int
    seed: int
    save_interval: int = SAVE_INTERVAL
    resume: bool = False
    load_run: str | None = None
    load_checkpoint: str | None = None


class ExtensibleConfig(BaseModel):
    """A config section with a few keys that we read. Other keys pass to the library unchecked."""

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, ForLibrary]


class AgentConfig(BaseModel):
    """The base of each RL library's config, which can state its `TrainingPlan`."""

    @abstractmethod
    def plan(self, num_envs: int) -> TrainingPlan: ...
