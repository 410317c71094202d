"""`json.loads` within the input limits."""

from __future__ import annotations

import json
from typing import Any

from rpent.files.input_limits import MAX_DEPTH, check_count, check_depth, check_nesting


def loads(text: str, **hooks: Any) -> Any:
    """Raises ValueError for what is not JSON, and for what is past a limit."""
    # Counting punctuation bounds the number of values before any is built.
    brackets = text.count("[") + text.count("{")
    check_count(brackets + text.count(","))
    try:
        value = json.loads(text, **hooks)
    except RecursionError:
        check_depth(brackets)
        raise
    if brackets > MAX_DEPTH:
        check_nesting(value)
    return value
