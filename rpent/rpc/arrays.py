"""Arrays built from received bytes."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMERIC = re.compile(r"[<>|=]?[biufc]\d+|bool|(u?int|float|complex)\d+")


def numeric_dtype(name: object) -> np.dtype[Any]:
    """The dtype called `name`. Object and record dtypes hold pointers, so they are refused."""
    if not isinstance(name, str) or not _NUMERIC.fullmatch(name):
        raise ValueError(f"arrays must hold numbers or booleans, not {name!r}")
    return np.dtype(name)


def array_from_bytes(data: bytes, dtype: object, shape: Any, fortran: bool = False) -> NDArray[Any]:
    """A writable array of `shape` that owns a copy of `data`."""
    flat = np.frombuffer(data, numeric_dtype(dtype))
    return flat.reshape(tuple(shape), order="F" if fortran else "C").copy()
