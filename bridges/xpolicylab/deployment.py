"""What an evaluator may set without changing the agent: `deploy.yml` and `deploy.toml`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from bridges.llm.flags import is_web_address
from bridges.xpolicylab import FORMAT_VERSION
from rpent.errors import BadInput
from rpent.files.jsonfiles import check_version
from rpent.files.tomlfiles import read_toml
from rpent.files.validation import Model as Model
from rpent.files.validation import validated

Megabytes = Annotated[int, Field(ge=0)]

CLIENT_TIMEOUT_S = 120
"""XPolicyLab's client gives up on a request after this long, and the trial with it."""


class Settings(BaseModel):
    """Our keys of `deploy.yml`, and those of XPolicyLab's that matter here."""

    poll_seconds: Annotated[float, Field(gt=0, lt=CLIENT_TIMEOUT_S)] = 90
    max_wall_seconds: Annotated[float, Field(gt=0, le=86_400)] = 1800
    results_dir: Path = Path("results")
    base_url: str | None = None
    task_name: Any = None
    env_cfg_type: str | None = None
    action_type: str | None = None


class ServiceRequirements(BaseModel):
    """The contents of `deploy.toml`: the GPU memory that the model services need."""

    model_config = ConfigDict(extra="forbid")

    format_version: int = FORMAT_VERSION
    reserve_mb: Megabytes = 1024
    """The memory to leave free on each GPU."""
    memory_mb: dict[str, Megabytes] = {}
    """The GPU memory that each service uses."""


def read_settings(model_cfg: Mapping[str, Any], robot: str) -> Settings:
    given = {key: value for key, value in model_cfg.items() if value is not None}
    settings = validated(Settings, given, "deploy.yml")
    for key, wanted in (("env_cfg_type", robot), ("action_type", "joint")):
        if given.get(key, wanted) != wanted:
            raise BadInput(f"This policy needs the {key} {wanted}, not {given[key]!r}.")
    if settings.base_url is not None and not is_web_address(settings.base_url):
        raise BadInput(f"deploy.yml: base_url should be a URL, not {settings.base_url!r}.")
    return settings


def read_needs(path: Path) -> ServiceRequirements:
    content = read_toml(path)
    check_version(content, path, FORMAT_VERSION)
    return validated(ServiceRequirements, content, path)
