"""Reads a pickle's opcodes before the unpickler runs them, and refuses what would harm it.

The unpickler allocates whatever a length or a memo index says. It also hashes each key, and a
tuple of tuples can make that take years or overflow the C stack.
"""

from __future__ import annotations

import io
import pickletools
from typing import Any

from rpent.files.input_limits import MAX_DEPTH, MAX_VALUES

_MAKE = {
    *("NONE", "NEWTRUE", "NEWFALSE", "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1"),
    *("FLOAT", "BINFLOAT", "STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE"),
    *("SHORT_BINUNICODE", "BINUNICODE8", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
    *("EMPTY_LIST", "EMPTY_DICT", "EMPTY_TUPLE", "GLOBAL"),
}
_PUT, _GET = {"PUT", "BINPUT", "LONG_BINPUT"}, {"GET", "BINGET", "LONG_BINGET"}
# How many values each opcode takes off the stack. None is all since the last mark.
_MAKE_OF = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "TUPLE": None, "LIST": None, "DICT": None}
_MAKE_OF |= {"REDUCE": 2, "STACK_GLOBAL": 2}
_TAKE = {"APPEND": 1, "BUILD": 1, "SETITEM": 2, "APPENDS": None, "SETITEMS": None} | _MAKE_OF
_KEYED = {"DICT", "SETITEM", "SETITEMS"}
_IDLE = {"PROTO", "FRAME", "READONLY_BUFFER"}
_OPCODES: dict[bytes, tuple[str, Any]] = {
    each.code.encode("latin-1"): (each.name, each.arg and each.arg.reader)
    for each in pickletools.opcodes
}


def check_pickle(data: bytes) -> None:
    """Simulate the unpickler's stack, tracking what each value would cost to hash."""
    stack: list[int] = []
    marks: list[int] = []
    memo: dict[int, int] = {}
    file = io.BytesIO(data)
    for _ in range(MAX_VALUES):
        name, read = _OPCODES.get(file.read(1), ("a missing or unknown opcode", None))
        argument = read(file) if read else 0
        if name in _MAKE:
            stack.append(1)
        elif name == "MEMOIZE":
            memo[len(memo)] = stack[-1]
        elif name in _TAKE:
            _take(name, stack, marks)
        elif name == "MARK":
            marks.append(len(stack))
        elif name in _GET:
            stack.append(memo[argument])
        elif name in _PUT:
            if not 0 <= argument <= min(len(data), MAX_VALUES):
                raise ValueError("a memo index is larger than the message")
            memo[argument] = stack[-1]
        elif name == "STOP":
            return
        elif name not in _IDLE:
            raise ValueError(f"{name} is not allowed")
    raise ValueError(f"it holds more than {MAX_VALUES:,} values")


def _take(name: str, stack: list[int], marks: list[int]) -> None:
    start = marks.pop() if (count := _TAKE[name]) is None else -count
    taken = stack[start:]
    del stack[start:]
    if name in _KEYED and max(taken[::2], default=0) > MAX_DEPTH:
        raise ValueError(f"a key holds more than {MAX_DEPTH} values")
    if name in _MAKE_OF:
        stack.append(min(1 + sum(taken), MAX_DEPTH + 1))
