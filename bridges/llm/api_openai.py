"""OpenAI's two APIs for the API loop, and any server that speaks one of them."""

from __future__ import annotations

from typing import Any

import agents
import openai
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from openai.types.shared import Reasoning

from bridges.llm.api_errors import ReplyCut, ReplyRefused, RequestFailed
from bridges.llm.catalog import model_entry
from bridges.llm.flags import Effort

# A filter refuses with the status 400 and one of these codes.
_POLICY_CODES = ("invalid_prompt", "content_filter", "content_policy_violation", "cyber_policy")


def reasoning(model: str, effort: Effort | None) -> Reasoning | None:
    """`--reasoning-effort`, or the nearest that one of OpenAI's own models accepts."""
    entry = model_entry(model)
    if entry.get("litellm_provider") == "openai":
        if not entry.get("supports_reasoning"):
            return None
        if effort in ("none", "xhigh") and not entry.get(f"supports_{effort}_reasoning_effort"):
            effort = "low" if effort == "none" else "high"
    return Reasoning(effort=effort) if effort else None


class CheckedClient(openai.AsyncOpenAI):
    """Raises for a reply that was cut or refused.

    openai-agents would run the calls of a cut completion, and loses the usage of a cut response.
    """

    async def post(self, *arguments: Any, **options: Any) -> Any:
        try:
            reply = await super().post(*arguments, **options)
        except openai.APIStatusError as error:
            if error.code in _POLICY_CODES:
                raise ReplyRefused(agents.Usage(), error.message) from error
            raise RequestFailed(error.status_code, error.message, error.response.headers) from error
        except openai.APIError as error:
            raise RequestFailed(None, error.message) from error
        if isinstance(reply, Response):
            _check_response(reply)
        elif isinstance(reply, ChatCompletion):
            _check_completion(reply)
        return reply


def _check_response(reply: Response) -> None:
    usage = agents.Usage()
    if used := reply.usage:
        usage = _usage(used.input_tokens, used.input_tokens_details, used.output_tokens)
    if reply.error is not None and reply.error.code in _POLICY_CODES:
        raise ReplyRefused(usage, reply.error.message)
    if reply.status == "failed":
        raise RequestFailed(500, reply.error.message if reply.error else "The response failed")
    if reply.status == "incomplete":
        reason = reply.incomplete_details and reply.incomplete_details.reason
        raise ReplyRefused(usage, reason) if reason == "content_filter" else ReplyCut(usage)
    for part in (part for item in reply.output if item.type == "message" for part in item.content):
        if part.type == "refusal":
            raise ReplyRefused(usage, part.refusal)


def _check_completion(reply: ChatCompletion) -> None:
    if not reply.choices:
        raise RequestFailed(500, f"The reply has no choices: {getattr(reply, 'error', '')}")
    choice, usage = reply.choices[0], agents.Usage()
    if used := reply.usage:
        usage = _usage(used.prompt_tokens, used.prompt_tokens_details, used.completion_tokens)
    if choice.finish_reason == "length":
        raise ReplyCut(usage)
    if str(choice.finish_reason).startswith("content_filter"):
        raise ReplyRefused(usage, choice.finish_reason)
    if choice.message.refusal:
        raise ReplyRefused(usage, choice.message.refusal)


def _usage(read: int, details: Any, written: int) -> agents.Usage:
    return agents.Usage(1, read or 0, details, written or 0)
