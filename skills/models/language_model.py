"""A small chat model whose reply is held to a regular expression."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import llguidance.hf
import llguidance.torch
import torch
from llguidance import LLMatcher
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from rpent.errors import BadInput
from skills.models.pretrained import DEVICE, Checkpoint

_MODEL_TYPES = ("llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3")
_MAX_REPLY_TOKENS = 300
# Checking this many draft tokens in one pass takes a CPU little longer than generating one.
_DRAFT_TOKENS = 14

Message = tuple[str, str]
"""A role and its text."""


class LanguageModel:
    """Decodes greedily, and reuses its cache for the start that a prompt shares with the last."""

    def __init__(self, source: str) -> None:
        checkpoint = Checkpoint(source, _MODEL_TYPES)
        self._model = checkpoint.model(AutoModelForCausalLM, torch.bfloat16)
        self._tokenizer = checkpoint.part(AutoTokenizer)
        self._vocabulary = llguidance.hf.from_tokenizer(self._tokenizer)
        self._cache = DynamicCache()
        self._read: list[int] = []
        """The tokens that the cache holds."""
        self.reply = functools.lru_cache(256)(self._reply)

    def _reply(self, messages: Sequence[Message], pattern: str) -> str:
        """The likeliest reply that matches a regular expression."""
        matcher = LLMatcher(self._vocabulary, LLMatcher.grammar_from_regex(pattern), log_level=0)
        if matcher.is_error():
            raise BadInput(f"The pattern cannot be used: {matcher.get_error():.300}")
        chat = [{"role": role, "content": text} for role, text in messages]
        prompt = self._tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_dict=False
        )
        mask = llguidance.torch.allocate_token_bitmask(1, self._vocabulary.vocab_size)
        reply: list[int] = []
        while not matcher.is_stopped() and len(reply) < _MAX_REPLY_TOKENS:
            draft = _guess([*prompt, *reply], matcher.deep_copy())
            rows = self._logits([*prompt, *reply, *draft], len(draft) + 1)
            for logits, guess in zip(rows, [*draft, None], strict=True):
                llguidance.torch.fill_next_token_bitmask(matcher, mask)
                allowed = (mask[0, :, None] >> torch.arange(32) & 1).flatten().nonzero()[:, 0]
                reply.append(int(allowed[logits[allowed].argmax()]))
                matcher.consume_token(reply[-1])
                if reply[-1] != guess or matcher.is_stopped():
                    break
        return str(self._tokenizer.decode(reply, skip_special_tokens=True))

    def _logits(self, tokens: list[int], count: int) -> torch.Tensor:
        """(count, vocabulary): what may follow each of the last `count` tokens."""
        pairs = zip(self._read, tokens[:-count], strict=False)
        kept = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        with torch.inference_mode():
            if kept < len(self._read):
                self._cache.crop(kept - len(self._read))
            unread, self._read = torch.tensor([tokens[kept:]], device=DEVICE), tokens
            output = self._model(unread, cache=self._cache, logits_to_keep=count)
        return torch.as_tensor(output.logits[0]).float().cpu()


def _guess(tokens: list[int], matcher: LLMatcher) -> list[int]:
    """Draft tokens for speculative decoding.

    They are what the pattern forces, or else what followed the same tokens earlier in the text.
    """
    start = len(tokens)
    while len(tokens) < start + _DRAFT_TOKENS and not matcher.is_stopped():
        following = matcher.compute_ff_tokens() or next(
            (
                [tokens[end]]
                for width in (3, 2, 1)
                for end in range(len(tokens) - 1, width, -1)
                if tokens[end - width : end] == tokens[-width:]
                and matcher.validate_tokens([tokens[end]])
            ),
            [],
        )
        if not following:
            break
        matcher.consume_tokens(following)
        tokens += following
    return tokens[start:]
