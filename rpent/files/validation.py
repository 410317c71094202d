"""Validates data against a pydantic model, and explains each error in plain words."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rpent.errors import BadInput

Model = TypeVar("Model", bound=BaseModel)
Problem = Mapping[str, Any]
"""One of a ValidationError's `errors()`."""
Keys = Sequence[int | str]

_SHOWN_PROBLEMS = 4
_FLAGS = {"own_instruction": "instruction"}
_OF_A_KEY = {"missing": "is missing", "extra_forbidden": "is not a known key"}


def validated(model: type[Model], content: Mapping[str, Any], source: Path | str) -> Model:
    """`content` as a `model`, or a BadInput that begins with `source`."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise BadInput(f"{source}: {explain(error)}") from None


def explain(error: ValidationError, line_of: Callable[[Keys], int] | None = None) -> str:
    """A sentence for each of the first problems: its key, what is valid, and the bad value."""
    sentences = []
    for problem in error.errors()[:_SHOWN_PROBLEMS]:
        keys, value = [key for key in problem["loc"] if key != "[key]"], problem["input"]
        quoted = problem["type"] not in _OF_A_KEY and isinstance(value, str | int | float)
        what = reason(problem) + (f", not {value!r:.80}" if quoted else "")
        parts = (line_of and f"line {line_of(keys)}", _name(keys), what)
        sentences.append(": ".join(filter(None, parts)) + ".")
    return " ".join(sentences)


def explain_flag(problem: Problem, flags: Mapping[str, str] | None = None) -> str:
    """Like `explain`, for one problem with a flag. `flags` maps fields to other flag names."""
    if not problem["loc"]:
        return f"{reason(problem)}."
    field = str(problem["loc"][0])
    flag = "--" + {**_FLAGS, **(flags or {})}.get(field, field).replace("_", "-")
    if problem["type"] == "missing":
        return f"{flag} is required."
    return f"{flag} {problem['input']}: {reason(problem)}."


def reason(problem: Problem) -> str:
    """A problem as a phrase like "should be less than 5", with no subject or class name."""
    if problem["type"] == "model_type":
        return "should be keys with values"
    text = _OF_A_KEY.get(problem["type"]) or str(problem["msg"]).removeprefix("Value error, ")
    return re.sub(r"^(Input|String|List|Tuple) should", "should", text).removesuffix(".")


def _name(keys: Keys) -> str:
    """Like `plan #3 expect.holding`. Items count from 1."""
    runs = itertools.groupby(keys, type)
    return " ".join(
        " ".join(f"#{int(key) + 1}" for key in run) if kind is int else ".".join(map(str, run))
        for kind, run in runs
    )
