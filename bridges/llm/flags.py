"""The flags of the planners that use a language model."""

import math
import os
from typing import Annotated, Literal
from urllib.parse import urlsplit

from cyclopts import Parameter
from pydantic import BaseModel, ConfigDict, Field, field_validator

from rpent.errors import BadInput, unknown

Effort = Literal["none", "low", "medium", "high", "xhigh"]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]

PROVIDERS = {"anthropic": "ANTHROPIC", "openai": "OPENAI", "openai-chat": "OPENAI"}
"""The providers of the API loop, and the prefix of each one's environment variables."""
TOOL_TIMEOUT_S = 3600
"""Long, because a tool may wait for a simulator to load or for an operator's answer."""


class LlmFlags(BaseModel):
    """Which language model plans, and its limits on turns, time and cost."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    model: str | None = None
    """The model. For api, anthropic:NAME, openai:NAME or openai-chat:NAME. For local, the last
    of these reads the instruction in place of the model on this machine."""
    base_url: str | None = None
    """The model's endpoint, if not its provider's, like http://127.0.0.1:8000/v1."""
    max_turns: Annotated[int, Field(ge=1)] = 100
    """The most replies that the model may give."""
    max_tokens: Annotated[int, Field(ge=1)] = 8192
    """For api: the most tokens in one reply, thinking included. If you leave it out, a reply that
    is cut is asked for again with more."""
    tool_choice: Literal["auto", "required"] = "auto"
    """For api, on OpenAI's APIs: required makes each reply call a tool, for small models."""
    max_retries: Annotated[int, Field(ge=0)] = 5
    """How often a model request is tried again after a rate limit or an outage."""
    reasoning_effort: Effort | None = None
    """How long the model thinks. Default: the model's own, and medium for codex."""
    planner_timeout_s: Positive | None = None
    """The agent's time, in seconds. Default: CODEX_TIMEOUT_S, CELL_TIMEOUT_S or 1200."""
    max_budget_usd: Annotated[Positive | None, Parameter(alias="--claude-code-max-budget-usd")] = (
        None
    )
    """End the run once it has cost this many dollars. Default: MAX_BUDGET_USD or 10."""
    no_images: bool = False
    """Send the model no images."""
    interactive: Annotated[bool, Parameter(alias="-i")] = False
    """Pass each line that you type to the agent, or with a slash to the operator's server."""
    trace: bool = False
    """For api: send traces of the run, images included, to OpenAI."""

    @field_validator("base_url")
    @classmethod
    def _is_web_address(cls, url: str | None) -> str | None:
        if url is not None and not is_web_address(url):
            raise ValueError("should be a URL, like http://127.0.0.1:8000/v1")
        return url

    def timeout_s(self) -> float:
        variables = ["CODEX_TIMEOUT_S", "CELL_TIMEOUT_S"]
        return self.planner_timeout_s or _positive_variable(variables) or 1200.0

    def budget_usd(self) -> float:
        return self.max_budget_usd or _positive_variable(["MAX_BUDGET_USD"]) or 10.0


def split_model(model: str | None) -> tuple[str, str]:
    """The provider and the name in the API loop's `--model`."""
    provider, _, name = (model or "").partition(":")
    if not name:
        forms = ", ".join(f"{each}:{provider or 'NAME'}" for each in PROVIDERS)
        raise BadInput(f"--planner api needs --model as one of {forms}.")
    if provider not in PROVIDERS:
        raise unknown("provider in --model", provider, PROVIDERS)
    return provider, name


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _positive_variable(names: list[str]) -> float | None:
    """The value of the first of these variables that is set."""
    name = next((name for name in names if os.environ.get(name)), None)
    if name is None:
        return None
    try:
        value = float(os.environ[name])
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise BadInput(f"{name}={os.environ[name]}: should be a number above 0.")
    return value
