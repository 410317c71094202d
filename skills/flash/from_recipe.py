"""A plan from a recipe alone, as RPent records them. Its anchors are phrases."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from rpent.arguments import Xyz
from rpent.errors import BadInput
from rpent.files.jsonfiles import read_json, read_lines
from rpent.geometry.vectors import Array, length, vector
from rpent.records.recipe import RecipeCall
from skills.flash.instruction import Goal
from skills.flash.naming import moments, unique
from skills.flash.plan import Anchor, Step

SAME_PLACE_M = 0.03
ATTACH_WITHIN_M = 0.20
_LOOKS = ("segment", "back_project", "fit_shape", "locate", "point", "check_pose", "finish")
_XYZ: TypeAdapter[list[float]] = TypeAdapter(Xyz, config=ConfigDict(allow_inf_nan=False))


def plan_from_recipe(
    calls: Sequence[RecipeCall],
    goals: Sequence[Goal],
    readings: Sequence[dict[str, Any]],
    path: Path,
) -> tuple[list[Step], list[Anchor]]:
    steps = []
    for call in calls:
        if call.tool in _LOOKS or call.tool.startswith("view_"):
            continue
        if "point" in call.arguments:
            raise BadInput(
                f"{path}, line {call.line} has a pixel, which means nothing without its image. "
                "Generate from the run folder; `rpent run --planner replay` makes one again."
            )
        steps.append(Step(action=call.tool, arguments=call.arguments))
        if "xyz" in call.arguments:
            steps[-1].arguments["xyz"] = _xyz(call.arguments["xyz"], f"{path}, line {call.line}")
    anchors = _from_readings(readings)
    for moment in moments(steps, goals):
        waypoints = [s.arguments["xyz"] for s in steps[: moment.index + 1] if "xyz" in s.arguments]
        if waypoints and not _named_near(anchors, moment.phrase, vector(waypoints[-1])):
            phrase = unique(moment.phrase, [anchor.phrase for anchor in anchors])
            anchors.append(Anchor(phrase=phrase, locator="molmo", median_xy=waypoints[-1][:2]))
    for step in steps:
        if "xyz" in step.arguments and anchors:
            xy = vector(step.arguments["xyz"][:2])
            anchor = min(anchors, key=lambda each: length(xy - each.median_xy))
            if length(xy - anchor.median_xy) <= ATTACH_WITHIN_M:
                step.anchor, step.offset = anchor.phrase, (xy - anchor.median_xy).tolist()
    return steps, anchors


def read_segments(path: Path) -> list[dict[str, Any]]:
    """RPent's saved `segment` results: a folder that holds them, or a file of one or several."""
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*.json")) if file.is_file()]
        found = [
            read_json(file) for file in files if "segment" in str(file.relative_to(path.parent))
        ]
    elif path.suffix == ".jsonl":
        found = [entry for _, entry in read_lines(path)]
    else:
        found = [read_json(path)]
    readings = [entry for entry in found if entry.get("prompt") and _measured(entry)]
    if not readings:
        raise BadInput(f"{path} has no segment reading with a prompt and a world_xyz.")
    return [entry | {"world_xyz": _xyz(entry["world_xyz"], str(path))} for entry in readings]


def _measured(reading: dict[str, Any]) -> bool:
    """Whether a reading has a position. A mask with no depth under it gives NaN, or none."""
    xyz = reading.get("world_xyz")
    parts = xyz if isinstance(xyz, list) else []
    return bool(xyz) and all(math.isfinite(part) for part in parts if isinstance(part, float))


def _from_readings(readings: Sequence[dict[str, Any]]) -> list[Anchor]:
    anchors: list[Anchor] = []
    for prompt in dict.fromkeys(str(reading["prompt"]) for reading in readings):
        own = [reading for reading in readings if reading["prompt"] == prompt]
        points = vector([reading["world_xyz"] for reading in own])
        # A later reading far from the first is of the object after it was moved.
        points = points[np.linalg.norm(points[:, :2] - points[0, :2], axis=1) < 2 * SAME_PLACE_M]
        xy = np.median(points[:, :2], axis=0)
        if all(length(xy - anchor.median_xy) > SAME_PLACE_M for anchor in anchors):
            anchors.append(
                Anchor(
                    phrase=prompt,
                    locator="segment",
                    camera=own[0].get("camera"),
                    median_xy=xy.tolist(),
                    z_top=float(points[:, 2].max()),
                    readings=points.tolist(),
                )
            )
    return anchors


def _named_near(anchors: Sequence[Anchor], phrase: str, xyz: Array) -> bool:
    """Whether an anchor already stands for this thing: at its place, or near it under its name."""
    for anchor in anchors:
        distance = length(xyz[:2] - anchor.median_xy)
        alike = phrase in anchor.phrase or anchor.phrase in phrase
        if distance <= SAME_PLACE_M or (distance < 0.08 and (alike or bool(anchor.readings))):
            return True
    return False


def _xyz(value: Any, where: str) -> list[float]:
    try:
        return _XYZ.validate_python(value)
    except ValidationError:
        raise BadInput(f"{where}: {value!r} is not a position [x, y, z].") from None
