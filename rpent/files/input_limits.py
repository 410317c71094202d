"""How large and how deep a file or a message may be. docs/formats.md gives the same figures."""

from __future__ import annotations

from typing import Any

MIB = 2**20

MAX_FILE_BYTES = 256 * MIB
MAX_CONFIG_CHARS = 4 * MIB
"""The limit for YAML and TOML, whose parsers are written in Python and are slow."""
MAX_MCP_REQUEST_BYTES = 4 * MIB
MAX_REQUEST_BYTES = 64 * MIB
MAX_REPLY_BYTES = 512 * MIB
MAX_IMAGE_PIXELS = 8192 * 8192
"""The limit for a PNG or JPEG in a message."""
MAX_DEPTH = 100
"""How deeply lists and objects may be nested."""
MAX_VALUES = 4_000_000
"""The most values in one file or message. An array that is sent as bytes counts as one."""
MAX_YAML_VALUES = 100_000
"""The most values in a YAML file, with every alias expanded."""


def check_count(count: int, limit: int = MAX_VALUES) -> None:
    if count > limit:
        raise ValueError(f"it holds more than {limit:,} values")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")


def check_nesting(value: Any) -> None:
    """Refuse decoded data that would overflow the stack of whatever walks it next."""
    level, depth = [value], 0
    while containers := [each for each in level if isinstance(each, dict | list | tuple)]:
        check_depth(depth := depth + 1)
        level = [
            v for each in containers for v in (each.values() if isinstance(each, dict) else each)
        ]
