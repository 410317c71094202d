"""The body of a socket call: a pickle, read so that only plain data and arrays can be built.

The unpickler never reaches numpy's own constructors, which accept pointers. It collects their
arguments in inert stand-ins, and a second pass turns those into numeric arrays.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from typing import Any

from rpent.errors import BadInput
from rpent.files.input_limits import MAX_REPLY_BYTES, check_count, check_depth
from rpent.rpc.arrays import array_from_bytes
from rpent.rpc.pickle_scan import check_pickle

_SCALARS = (type(None), bool, int, float, str, bytes, bytearray)
_NUMPY_NAMES = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy.core.multiarray", "_reconstruct"),
    ("numpy.core.multiarray", "scalar"),
    ("numpy.core.numeric", "_frombuffer"),
}


def encode(value: Any) -> bytes:
    return pickle.dumps(value, protocol=4)


def decode(data: bytes) -> Any:
    try:
        check_pickle(data)
        return _Builder(budget=len(data)).build(_Unpickler(io.BytesIO(data)).load())
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise BadInput(f"The message is not a pickle of plain data: {error}") from error


class _StandIn:
    """What the pickle asked one of numpy's constructors to do."""

    def __init__(self, name: str, arguments: tuple[Any, ...]) -> None:
        self.name = name
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., _StandIn]:
        if (module.replace("._core", ".core"), name) not in _NUMPY_NAMES:
            raise ValueError(f"{module}.{name} is not allowed")
        return lambda *arguments: _StandIn(name, arguments)


class _Builder:
    """Builds a decoded value's arrays, within a budget so that references cannot fill memory."""

    def __init__(self, budget: int) -> None:
        self._budget = min(16 * budget + 1024, MAX_REPLY_BYTES)
        self._count = 0

    def build(self, value: Any, depth: int = 1) -> Any:
        if isinstance(value, _SCALARS):
            return value
        if isinstance(value, _StandIn):
            return self._array(value)
        if not isinstance(value, (dict, list, tuple)):
            raise ValueError(f"a {type(value).__name__} is not allowed")
        self._spend(len(value))
        self._count += len(value)
        check_count(self._count)
        check_depth(depth)
        if isinstance(value, dict):
            return {self.build(k, depth + 1): self.build(v, depth + 1) for k, v in value.items()}
        return type(value)(self.build(item, depth + 1) for item in value)

    def _array(self, call: _StandIn) -> Any:
        if call.name == "_reconstruct":
            _, shape, dtype, fortran, data = call.state
        elif call.name == "_frombuffer":
            data, dtype, shape, order = call.arguments[:4]
            fortran = order == "F"
        elif call.name == "scalar":
            (dtype, data), shape, fortran = call.arguments, (), False
        else:
            raise ValueError(f"a bare numpy {call.name} is not allowed")
        self._spend(len(data))
        name = "".join([dtype.state[1], dtype.arguments[0]])
        array = array_from_bytes(data, name, shape, fortran)
        return array[()] if call.name == "scalar" else array

    def _spend(self, amount: int) -> None:
        self._budget -= amount
        if self._budget < 0:
            raise ValueError("it expands to far more than its size")
