"""The providers of the API loop: which model a `provider:name` means, and its key."""

from __future__ import annotations

import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from agents import Model, ModelSettings, OpenAIChatCompletionsModel, OpenAIResponsesModel

from bridges.llm.api_openai import CheckedClient, reasoning
from bridges.llm.catalog import model_entry
from bridges.llm.conversation import NO_KEY
from bridges.llm.flags import PROVIDERS, LlmFlags, split_model
from rpent.errors import BadInput, missing_extra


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
            from anthropic import AsyncAnthropic

            from bridges.llm.api_anthropic import ClaudeModel

            url = self.base_url and self.base_url.rstrip("/").removesuffix("/v1")
            async with AsyncAnthropic(api_key=self.key, base_url=url, max_retries=0) as claude:
                yield ClaudeModel(self.name, claude)
            return
        async with CheckedClient(api_key=self.key, base_url=self.base_url, max_retries=0) as client:
            if self.provider == "openai":
                yield OpenAIResponsesModel(self.name, client)
            else:
                # A server that gives `reasoning_content` expects it back.
                yield OpenAIChatCompletionsModel(
                    self.name, client, should_replay_reasoning_content=lambda _: True
                )

    def settings(self, flags: LlmFlags) -> ModelSettings:
        """The limit of a reply and the effort, as this model takes them."""
        if self.provider == "anthropic":
            try:
                from bridges.llm.api_anthropic import thinking_arguments
            except ModuleNotFoundError as error:
                raise missing_extra("api", f"--model anthropic:{self.name}") from error
            if flags.tool_choice != "auto":
                raise BadInput("--tool-choice is for openai: and openai-chat: models.")
            thinking = thinking_arguments(self.name, flags)
            return ModelSettings(max_tokens=flags.max_tokens, extra_args=thinking)
        entry = model_entry(self.name)
        settings = ModelSettings(reasoning=reasoning(self.name, flags.reasoning_effort))
        settings.tool_choice = None if flags.tool_choice == "auto" else flags.tool_choice
        of_openai = self.base_url is None or entry.get("litellm_provider") == "openai"
        if self.provider == "openai-chat" and of_openai:
            # OpenAI's reasoning models refuse `max_tokens`, which local servers expect.
            settings.extra_args = {"max_completion_tokens": flags.max_tokens}
        else:
            settings.max_tokens = flags.max_tokens
        if self.provider == "openai" and entry.get("supports_reasoning", of_openai and not entry):
            # The reasoning can then be replayed also where OpenAI stores nothing.
            settings.response_include = ["reasoning.encrypted_content"]
        return settings


def api_model(flags: LlmFlags) -> ApiModel:
    provider, name = split_model(flags.model)
    prefix = PROVIDERS[provider]
    url = flags.base_url or os.environ.get(f"{prefix}_BASE_URL") or None
    key = os.environ.get(f"{prefix}_API_KEY", "").strip()
    if not key and url is None:
        raise BadInput(f"{flags.model} has no key. Set {prefix}_API_KEY, or give --base-url.")
    model = ApiModel(provider, name, url, key or NO_KEY)
    model.settings(flags)
    return model
