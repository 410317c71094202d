"""Argument types that tools share. Each accepts what is unambiguous and names likely mistakes."""

import contextlib
import math
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from rpent.files import bounded_json

GRIP_WORDS = {"open": -1, "hold": 0, "close": 1}


def _as_list(value: Any) -> Any:
    """Read a list that came as text, with or without its brackets."""
    if not isinstance(value, str):
        return value
    try:
        return bounded_json.loads(f"[{value.strip().strip('[]()')}]")
    except ValueError:
        raise ValueError("must be a list of numbers") from None


def as_json(value: Any) -> Any:
    """Read a nested list or object that came as JSON text, as some models send it."""
    with contextlib.suppress(ValueError):
        return bounded_json.loads(value) if isinstance(value, str) else value
    return value


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _whole_pixel(value: Any) -> int:
    try:
        number = float(_no_boolean(value))
    except (TypeError, ValueError, OverflowError):
        raise ValueError("must be a number of pixels") from None
    if not math.isfinite(number):
        raise ValueError("must be finite")
    if 0 < number < 1:
        raise ValueError("looks like a fraction of the image; give whole pixels")
    return math.floor(number + 0.5)


def _radians(value: float) -> float:
    if abs(value) > math.tau + 1e-3:
        raise ValueError(
            f"must be in radians, -6.28 to 6.28; {value:g} degrees is {math.radians(value):.3f}"
        )
    return value


def _grip(value: Any) -> int:
    text = str(value).strip().lower()
    if text in GRIP_WORDS:
        return GRIP_WORDS[text]
    if re.fullmatch(r"[+-]?[01](\.0*)?", text):
        return int(float(text))
    raise ValueError(
        "must be -1 or 'open', 1 or 'close', or 0 or 'hold'; for a gap in metres use set_gripper's "
        "width"
    )


def _nonzero(values: list[float]) -> list[float]:
    if math.hypot(*values) < 1e-6:
        raise ValueError("must not be all zeros")
    return values


def _unit_quaternion(values: list[float]) -> list[float]:
    if abs(math.hypot(*values) - 1) > 0.05:
        raise ValueError("must be a unit quaternion [x, y, z, w]")
    return values


Number = Annotated[float, BeforeValidator(_no_boolean)]
Count = Annotated[int, BeforeValidator(_no_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Pixel = Annotated[int, BeforeValidator(_whole_pixel)]
Angle = Annotated[Number, AfterValidator(_radians)]
Xy = Annotated[list[Number], Field(min_length=2, max_length=2), BeforeValidator(_as_list)]
Xyz = Annotated[list[Number], Field(min_length=3, max_length=3), BeforeValidator(_as_list)]
Direction = Annotated[Xyz, AfterValidator(_nonzero)]
Quaternion = Annotated[
    list[Number],
    Field(min_length=4, max_length=4),
    BeforeValidator(_as_list),
    AfterValidator(_unit_quaternion),
]
PixelPair = Annotated[list[Pixel], Field(min_length=2, max_length=2), BeforeValidator(_as_list)]
Grip = Annotated[
    int,
    BeforeValidator(_grip),
    WithJsonSchema({"anyOf": [{"type": "string", "enum": list(GRIP_WORDS)}, {"type": "number"}]}),
]
"""-1 opens, +1 closes and 0 keeps the grip as it is."""


def between(low: float, high: float) -> Any:
    """The inclusive range of a number. It is checked, and added to the argument's description."""
    return Field(ge=low, le=high)
