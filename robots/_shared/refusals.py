"""The argument checks that every env process makes, whoever its client is."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from rpent.errors import BadInput, unknown
from rpent.geometry.vectors import Array


def check_episode(seed: int, max_episode_steps: int) -> None:
    if not 0 <= seed < 2**32 or max_episode_steps < 1:
        raise BadInput("The seed must be 0 to 2**32 - 1, and max_episode_steps at least 1.")


def check_names(what: str, names: Iterable[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise unknown(what, name, valid)


def check_numbers(what: str, values: Array, count: int) -> None:
    if values.shape != (count,) or not np.isfinite(values).all():
        raise BadInput(f"{what} is {count} finite numbers, not {values.tolist()}.")
