"""The FR3 and the Panda. Their links have the same lengths, and their joints other ranges."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from robots._shared.arms.fr3 import FR3, JOINTS
from robots._shared.arms.model import ArmModel

_PANDA_RANGES_RAD = (
    (-2.8973, 2.8973),
    (-1.7628, 1.7628),
    (-2.8973, 2.8973),
    (-3.0718, -0.0698),
    (-2.8973, 2.8973),
    (-0.0175, 3.7525),
    (-2.8973, 2.8973),
)


def arm_model(models: Mapping[str, str]) -> ArmModel:
    """`models` says which arms are a `panda`. The others are FR3s."""
    return replace(FR3, build=lambda bases: with_joint_ranges(FR3.build(bases), models))


def with_joint_ranges(spec: Any, models: Mapping[str, str]) -> Any:
    """A `spec` of FR3s, in which each arm that `models` calls a `panda` has a Panda's ranges."""
    for arm in (arm for arm, model in models.items() if model == "panda"):
        for joint, ends in zip(JOINTS, _PANDA_RANGES_RAD, strict=True):
            spec.joint(f"{arm}/{joint}").range = ends
    return spec
