"""The body of an HTTP call: JSON, with arrays as base64."""

from __future__ import annotations

import base64
import json
from typing import Any

import numpy as np

from rpent.errors import BadInput
from rpent.files import bounded_json
from rpent.rpc.arrays import array_from_bytes, numeric_dtype


def encode(value: Any) -> bytes:
    return json.dumps(value, default=_tag).encode()


def decode(data: bytes) -> Any:
    try:
        return bounded_json.loads(data.decode(json.detect_encoding(data)), object_hook=_untag)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise BadInput(f"The message is not valid JSON with arrays: {error}") from error


def _tag(value: Any) -> dict[str, Any]:
    if isinstance(value, np.ndarray):
        dtype = numeric_dtype(value.dtype.name)
        data = base64.b64encode(value.astype(dtype, copy=False).tobytes()).decode()
        return {"__ndarray__": data, "dtype": dtype.name, "shape": list(value.shape)}
    if isinstance(value, np.generic):
        return {"__npscalar__": value.item(), "dtype": value.dtype.name}
    raise TypeError(f"cannot send a {type(value).__name__}")


def _untag(entry: dict[str, Any]) -> Any:
    if "__ndarray__" in entry:
        data = base64.b64decode(entry["__ndarray__"], validate=True)
        return array_from_bytes(data, entry["dtype"], entry["shape"])
    if "__npscalar__" in entry:
        return numeric_dtype(entry["dtype"]).type(entry["__npscalar__"])
    return entry
