"""What LiteLLM's table says of a hosted model: its prices, limits and ways of thinking."""

from __future__ import annotations

import functools
import importlib.util
import json
import re
from pathlib import Path
from typing import Any

_LONG_CONTEXT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
# Codex sends its `fast` tier as `priority`.
_TIER_NAMES = {"fast": "priority"}


def model_entry(model: str) -> dict[str, Any]:
    """The model's entry, which is empty if it is unknown or LiteLLM is not installed."""
    return _table().get(model, {})


def cost_usd(
    model: str, fresh: int, cached: int, written: int, output: int, tier: str | None = None
) -> float | None:
    """The list price of one request, or None if it is unknown.

    Its input tokens are `fresh`, read from the cache (`cached`), or `written` to it. A long request
    and a service tier each have their own prices.
    """
    entry = model_entry(model)
    if not {"input_cost_per_token", "output_cost_per_token"} <= entry.keys():
        return None
    bands = [(int(m[2]) * 1000, m[1]) for key in entry if (m := _LONG_CONTEXT.fullmatch(key))]
    band = max([(-1, ""), *(each for each in bands if each[0] < fresh + cached + written)])[1]
    suffix = f"_{_TIER_NAMES.get(tier, tier)}" if tier else ""

    def price(key: str) -> float:
        key = key if entry.get(key) else "input_cost_per_token"
        # The table seldom has a price for both, so the tier's factor is applied to the band's.
        factor = entry.get(key + suffix, entry[key]) / entry[key] if entry[key] else 0
        return float(entry.get(key + band + suffix, entry.get(key + band, entry[key]) * factor))

    return (
        fresh * price("input_cost_per_token")
        + cached * price("cache_read_input_token_cost")
        + written * price("cache_creation_input_token_cost")
        + output * price("output_cost_per_token")
    )


@functools.cache
def _table() -> dict[str, dict[str, Any]]:
    """Read from its file: importing LiteLLM takes seconds, and makes it download things."""
    package = importlib.util.find_spec("litellm")
    if package is None or package.origin is None:
        return {}
    table = Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    return json.loads(table.read_bytes()) if table.exists() else {}
