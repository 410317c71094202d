"""Arrays built from received bytes."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.files.input_limits import check_count

_NUMERIC = re.compile(r"[<>|=]?[biufc]\d+|bool|(u?int|float|complex)\d+")


def numeric_dtype(name: object) -> np.dtype[Any]:
    """The dtype called `name`. Object and record dtypes hold pointers, so they are refused."""
    if not isinstance(name, str) or not _NUMERIC.fullmatch(name):
        raise ValueError(f"arrays must hold numbers or booleans, not {name!r:.40}")
    return np.dtype(name)


def array_from_bytes(data: bytes, dtype: object, shape: Any, fortran: bool = False) -> NDArray[Any]:
    """A writable array of `shape` that owns a copy of `data`."""
    flat = np.frombuffer(data, numeric_dtype(dtype))
    array = flat.reshape(tuple(shape), order="F" if fortran else "C")
    if not array.size:
        # An empty array needs no bytes, but its shape could still claim a billion rows.
        check_count(math.prod(filter(None, array.shape)))
    return array.copy()
