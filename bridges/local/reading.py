"""Turns a sentence into steps, by the language service or an OpenAI-compatible endpoint."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from bridges.local.clauses import messages, pattern
from rpent.episode.models import Models
from rpent.errors import BadInput, Fault
from skills.models.language import LanguageClient
from skills.models.vision import LANGUAGE

if TYPE_CHECKING:
    from bridges.llm.api_models import ApiModel
    from bridges.llm.flags import LlmFlags


async def read_here(models: Models, sentence: str) -> str:
    """The steps of a sentence, one on each line."""
    asked = messages(sentence), pattern(sentence)
    return await asyncio.to_thread(
        models.use, LANGUAGE.name, lambda model: LanguageClient.reply(model, *asked)
    )


async def read_at(model: ApiModel, flags: LlmFlags, sentence: str) -> str:
    """Like `read_here`, from an endpoint. It gets the same examples, but no pattern to match."""
    import openai

    chat: list[Any] = [{"role": role, "content": text} for role, text in messages(sentence)]
    limits: dict[str, Any] = {"max_retries": flags.max_retries, "timeout": flags.timeout_s()}
    async with openai.AsyncOpenAI(api_key=model.key, base_url=model.base_url, **limits) as client:
        try:
            reply = await client.chat.completions.create(model=model.name, messages=chat)
            return reply.choices[0].message.content or ""
        except (openai.AuthenticationError, openai.NotFoundError, openai.BadRequestError) as error:
            raise BadInput(f"{client.base_url} refused the request: {error}") from error
        except (openai.OpenAIError, AttributeError, LookupError, TypeError) as error:
            raise Fault(f"{client.base_url} gave no reply that can be used: {error}") from error
