"""Turns a plan's step into a tool call for the current scene."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rpent.geometry.pose import Pose, turned, wrapped
from rpent.geometry.vectors import UP, Array, length, vector
from skills.flash.plan import MOVES_PART, Anchor, Step

# A load that is set down farther from its anchor than this goes beside it.
_ON_IT_M = 0.07
_HEADINGS = ("yaw", "target_yaw", "side")
_DIRECTIONS = ("approach", "finger_axis", "direction", "axis", "entry")
# These tools plan their path from an image, so they can reuse the one that `locate` took.
_CAN_REUSE_IMAGE = ("pick", "place")


@dataclass(frozen=True, eq=False)
class LocatedAnchor:
    """An anchor as `locate` reported it."""

    position: Array
    turn: float
    sure: bool
    point: list[int]
    camera: str
    step: int
    id: int | None = None
    """Of the thing or part, if it was found by words."""

    @classmethod
    def of(cls, result: dict[str, Any], anchor: Anchor) -> LocatedAnchor:
        position = vector(result["world_xyz"])
        if anchor.locator == "segment" and "median_xyz" in result:
            # RPent measured these offsets from the median of what it saw, not from the centre.
            position[:2] = result["median_xyz"][:2]
        rest = (result[key] for key in ("sure", "point", "camera", "step"))
        return cls(position, result.get("turn", 0.0), *rest)


def grounded(step: Step, found: LocatedAnchor | None, scene_camera: str) -> dict[str, Any]:
    """The step's arguments, moved and turned with its anchor."""
    arguments = dict(step.arguments)
    if found is None:
        return arguments
    spin = turned(np.eye(3), UP * found.turn)
    if (key := step.position_key) and step.offset is not None:
        position = found.position + spin @ vector([*step.offset, 0.0][:3])
        if len(step.offset) == 2:
            position[2] = float(arguments[key][2])
        arguments[key] = position.round(4).tolist()
    if found.turn:
        for name in arguments.keys() & _HEADINGS:
            arguments[name] = round(wrapped(float(arguments[name]) + found.turn), 4)
        for name in arguments.keys() & _DIRECTIONS:
            arguments[name] = (spin @ vector(arguments[name])).round(4).tolist()
        if "quat" in arguments:
            rotation = spin @ Pose.from_quat(found.position, arguments["quat"]).rotation
            arguments["quat"] = Pose(found.position, rotation).quat.round(4).tolist()
    if found.id is not None:
        return _by_id(step, found.id, arguments)
    if step.action in ("pick", *MOVES_PART):
        arguments |= {"point": found.point, "camera": found.camera, "step": found.step}
    elif step.action in _CAN_REUSE_IMAGE and found.camera == scene_camera:
        arguments["step"] = found.step
    return arguments


def _by_id(step: Step, id: int, arguments: dict[str, Any]) -> dict[str, Any]:
    """The thing may have another size now, so the tool works out anew where on it to go."""
    if step.action in ("pick", *MOVES_PART):
        return arguments | {"id": id}
    on_it = length(vector(step.offset or [0, 0])[:2]) < _ON_IT_M
    if step.action == "place" and (on_it or "relation" in arguments):
        return {key: arguments[key] for key in arguments.keys() & {"arm", "relation"}} | {"id": id}
    return arguments
