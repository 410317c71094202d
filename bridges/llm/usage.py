"""What an agent has used: turns, tokens and dollars."""

from __future__ import annotations

import functools
import importlib.util
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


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

    def add_turn(self, model: str, input_tokens: int, cached: int, output_tokens: int) -> None:
        self.turns += 1
        self.input_tokens += input_tokens
        self.cached_input_tokens += cached
        self.output_tokens += output_tokens
        price = _prices().get(model, {})
        if {"input_cost_per_token", "output_cost_per_token"} <= price.keys():
            fresh = price["input_cost_per_token"]
            cost = (input_tokens - cached) * fresh + output_tokens * price["output_cost_per_token"]
            cost += cached * (price.get("cache_read_input_token_cost") or fresh)
            self.cost_usd = round((self.cost_usd or 0.0) + cost, 6)


@functools.cache
def _prices() -> dict[str, dict[str, Any]]:
    """LiteLLM's list prices, if it is installed. Importing it would take seconds."""
    package = importlib.util.find_spec("litellm")
    if package is None or package.origin is None:
        return {}
    table = Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    return json.loads(table.read_bytes()) if table.exists() else {}
