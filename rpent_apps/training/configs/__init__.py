"""Agent configs, in the layout that Isaac Lab has for each library. Reading one needs no torch."""

from __future__ import annotations

import dataclasses
import importlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rpent.errors import BadInput
from rpent.files.validation import validated
from rpent.files.yamlfiles import load_yaml
from rpent.rl.task import RlTask
from rpent_apps.training import Library
from rpent_apps.training.configs.base import AgentConfig
from rpent_apps.training.foreign import import_named

_ENTRY_POINT = re.compile(r"[\w.]+:[\w.]+")


def default_config(library: Library, task: RlTask) -> AgentConfig:
    usual = load_yaml(Path(__file__).with_name(f"{library}.yaml"))
    content = merged(usual, task.agents.get(library, {}))
    return validated(_model(library), content, f"The {library} config of {task.name}")


def read_config(library: Library, source: str | Path) -> AgentConfig:
    """Read a config from a YAML or JSON file, or from `module:name` of a dict, object or class."""
    if _ENTRY_POINT.fullmatch(str(source)):
        content = _as_dict(import_named(str(source), "--agent"), source)
    else:
        content = load_yaml(Path(source).expanduser())
    return validated(_model(library), content, f"{source}, as a config for {library}")


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both else value
    return result


def _model(library: Library) -> type[AgentConfig]:
    model: type[AgentConfig] = importlib.import_module(f"{__name__}.{library}").RunnerCfg
    return model


def _as_dict(config: Any, source: object) -> Mapping[str, Any]:
    config = config() if isinstance(config, type) else config
    if isinstance(config, BaseModel):
        return config.model_dump(by_alias=True)
    if dataclasses.is_dataclass(config) and not isinstance(config, type):
        return dataclasses.asdict(config, dict_factory=_without_missing)
    if not isinstance(config, Mapping):
        raise BadInput(f"--agent {source} is a {type(config).__name__}, not a dict or a config.")
    return config


def _without_missing(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """Isaac Lab's config classes mark what is not set with `dataclasses.MISSING`."""
    return {key: value for key, value in items if not isinstance(value, type(dataclasses.MISSING))}
