"""The providers of the API loop: which model a `provider:name` means, and its key."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from agents import Model, ModelSettings, OpenAIChatCompletionsModel, OpenAIResponsesModel
from openai import AsyncOpenAI
from openai.types.shared import Reasoning

from bridges.llm.conversation import NO_KEY
from bridges.llm.flags import PROVIDERS, LlmFlags, split_model
from rpent.errors import BadInput


@dataclass(frozen=True)
class ApiModel:
    """A hosted model for the API loop: its provider, name, endpoint and key."""

    provider: str
    name: str
    base_url: str | None
    key: str = field(repr=False)

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Model]:
        """Open the model, with its library's own retries turned off."""
        if self.provider == "anthropic":
            # Otherwise LiteLLM downloads a price list and reads any .env file that it finds.
            os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
            os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
            # The import takes seconds, in which this loop must still serve the operator.
            await asyncio.to_thread(importlib.import_module, "litellm")
            import litellm
            from agents.extensions.models.litellm_model import LitellmModel

            litellm.suppress_debug_info = True
            url = self.base_url and self.base_url.rstrip("/").removesuffix("/v1")
            yield LitellmModel(f"anthropic/{self.name}", url, self.key)
            return
        async with AsyncOpenAI(api_key=self.key, base_url=self.base_url, max_retries=0) as client:
            kind = OpenAIResponsesModel if self.provider == "openai" else OpenAIChatCompletionsModel
            yield kind(self.name, client)

    def settings(self, flags: LlmFlags) -> ModelSettings:
        effort = flags.reasoning_effort
        max_tokens: int | None = flags.max_tokens
        extra: dict[str, Any] = {}
        if self.provider == "anthropic":
            effort = None if effort == "none" else effort
            # The tools and the prompt are the part of a request that never changes.
            extra["cache_control_injection_points"] = [{"location": "message", "role": "system"}]
        elif self.provider == "openai-chat" and self.base_url is None:
            # OpenAI's reasoning models refuse `max_tokens`, which local servers expect.
            extra["max_completion_tokens"], max_tokens = max_tokens, None
        reasoning = Reasoning(effort=effort) if effort else None
        return ModelSettings(max_tokens=max_tokens, reasoning=reasoning, extra_args=extra)


def api_model(flags: LlmFlags) -> ApiModel:
    provider, name = split_model(flags.model)
    prefix = PROVIDERS[provider]
    url = flags.base_url or os.environ.get(f"{prefix}_BASE_URL") or None
    key = os.environ.get(f"{prefix}_API_KEY", "").strip()
    if not key and url is None:
        raise BadInput(f"{flags.model} has no key. Set {prefix}_API_KEY, or give --base-url.")
    return ApiModel(provider, name, url, key or NO_KEY)
