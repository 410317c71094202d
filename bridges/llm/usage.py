"""What an agent has used: turns, tokens and dollars."""

from __future__ import annotations

from dataclasses import dataclass

from bridges.llm.catalog import cost_usd


@dataclass
class Usage:
    """Running totals of an agent's turns, tool calls, tokens and cost."""

    turns: int = 0
    """Replies of the model."""
    tool_calls: int = 0
    input_tokens: int = 0
    """Includes the cached tokens."""
    cached_input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """None if the model's price is unknown."""

    def add_turn(
        self,
        model: str,
        input_tokens: int,
        cached: int,
        output_tokens: int,
        *,
        written: int = 0,
        tier: str | None = None,
    ) -> None:
        """Of the input tokens, `cached` were read from the cache and `written` were put in it."""
        self.turns += 1
        self.input_tokens += input_tokens
        self.cached_input_tokens += cached
        self.output_tokens += output_tokens
        fresh = input_tokens - cached - written
        if (cost := cost_usd(model, fresh, cached, written, output_tokens, tier)) is not None:
            self.cost_usd = round((self.cost_usd or 0.0) + cost, 6)
