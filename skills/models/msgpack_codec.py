"""Reads a model server's msgpack within the input limits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgpack

from rpent.errors import BadInput
from rpent.files.input_limits import MAX_VALUES, check_count, check_nesting


def decode(message: bytes, untag: Callable[[dict[Any, Any]], Any]) -> Any:
    """`untag` turns the maps that stand for arrays into arrays. It may raise anything."""
    count = 0

    def counted(values: Any) -> Any:
        nonlocal count
        check_count(count := count + 1 + len(values))
        return values

    try:
        # Skipping through it builds nothing, and proves that every declared length is there.
        unpacker = msgpack.Unpacker(max_buffer_size=len(message))
        unpacker.feed(message)
        unpacker.skip()
        value = msgpack.unpackb(
            message,
            list_hook=counted,
            object_hook=lambda entry: untag(counted(entry)),
            strict_map_key=False,
            max_array_len=MAX_VALUES,
            max_map_len=MAX_VALUES,
        )
        check_nesting(value)
    except Exception as error:  # A damaged .npy header can raise nearly anything.
        raise BadInput(f"{error!r:.200}") from error
    return value
