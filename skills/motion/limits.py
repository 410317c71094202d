"""Refuses targets that an arm cannot or must not go to, before it moves."""

from __future__ import annotations

import numpy as np

from rpent.errors import Refused
from rpent.geometry.vectors import Array, length, vector
from rpent.robot import ArmInfo


def check_target(arm: ArmInfo, xyz: Array, name: str = "xyz") -> None:
    problem = _problem(arm, xyz)
    if problem is None:
        return
    hint = ""
    for units, scale in (("centimetres", 100), ("millimetres", 1000)):
        if np.abs(xyz).max() > 3 and _problem(arm, xyz / scale) is None:
            hint = f" Units are metres: if these are {units}, send {_text(xyz / scale)}."
            break
    ranges = zip("xyz", arm.low, arm.high, strict=True)
    box = ", ".join(f"{axis} {low:.2f} to {high:.2f}" for axis, low, high in ranges)
    raise Refused(
        f"{name} {_text(xyz)} is {problem}. Nothing moved. Valid, in metres: {box}, "
        f"within {arm.reach:g} of {_text(vector(arm.shoulder))}.{hint}"
    )


def _problem(arm: ArmInfo, xyz: Array) -> str | None:
    if xyz[2] < arm.low[2]:
        return "below the work surface"
    if (xyz < arm.low).any() or (xyz > arm.high).any():
        return "outside the workspace"
    if length(xyz - vector(arm.shoulder)) > arm.reach:
        return "out of reach"
    return None


def _text(xyz: Array) -> str:
    return "[" + ", ".join(f"{value:.4g}" for value in xyz) + "]"
