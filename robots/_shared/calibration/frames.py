"""What the names of ROS frames mean, on a Franka and on a RealSense.

The measures are those of franka_description and realsense2_description.
"""

from __future__ import annotations

import math
import re

import numpy as np

from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import Array, vector

COLOUR_LENS_M = {"d405": 0.0, "d415": -0.015, "d435": -0.015, "d455": 0.059}
"""How far each RealSense's colour lens is to the right of its depth origin, by design."""

_SAME = Pose(np.zeros(3), np.eye(3))
_EIGHTH_TURN = Pose(np.zeros(3), turned(np.eye(3), [0, 0, math.pi / 4]))
_PALM = _SAME.moved([0, 0, -0.1034])
_FLANGE = _PALM.carrying(_EIGHTH_TURN)
_LINK7 = _FLANGE.moved([0, 0, -0.107])
# A link's `_sc` frame is the one that carries its self-collision shapes.
_ON_FLANGE = {
    "link_?7$": _LINK7,
    "link_?7_sc$": _LINK7.carrying(_EIGHTH_TURN),
    "link_?8$|flange$": _FLANGE,
    "hand(_sc)?$": _PALM,
}
_END_EFFECTOR = re.compile(r"(^|[_/])(ee|ne|k|eef|tcp|end_?effector)(_link|_frame)?$|^$", re.I)
_OTHER_LINK = re.compile(r"(link_?\d*|finger|knuckle|pad|base|tool0)(_tip|_sc)?$", re.I)
_BASE = re.compile(r"(link_?0|base(_link)?|world)$", re.I)
_GRIPPER = re.compile(r"robotiq|gripper", re.I)

# A ROS body frame has x ahead, y to the left and z up.
_OPTICAL_IN_BODY = vector([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_BODY_AXES = re.compile(r"(link|(color|rgb|depth|infra1?)_frame)$", re.I)
_DEPTH_ORIGIN = re.compile(r"(link|(depth|infra1?)(_optical)?_frame)$", re.I)
_OTHER_SENSOR = re.compile(r"(infra[2-9]|screw|imu|accel|gyro)(_optical)?_frame$", re.I)


def flange_frame(name: str) -> Pose | None:
    """A frame that is rigid to the flange, as seen from a Franka Hand's fingertips, or None."""
    return next((at for form, at in _ON_FLANGE.items() if re.search(form, name, re.I)), None)


def is_end_effector(name: str) -> bool:
    """Whether this is a usual name of the end effector that is set in Desk."""
    return bool(_END_EFFECTOR.search(name))


def is_other_link(name: str) -> bool:
    """Whether this is a link that moves against the hand, or whose place on it is not known."""
    return bool(_OTHER_LINK.search(name)) and not (is_end_effector(name) or flange_frame(name))


def is_base(name: str) -> bool:
    return bool(_BASE.search(name)) and not _GRIPPER.search(name)


def optical_axes(name: str) -> Array:
    """(3, 3): the image's axes in this frame of a camera."""
    return _OPTICAL_IN_BODY if _BODY_AXES.search(name) else np.eye(3)


def is_depth_origin(name: str) -> bool:
    """Whether this frame of a RealSense lies in its left imager, not in its colour lens."""
    return bool(_DEPTH_ORIGIN.search(name))


def is_other_sensor(name: str) -> bool:
    """Whether this frame of a RealSense lies neither at its depth origin nor in its colour lens."""
    return bool(_OTHER_SENSOR.search(name))


def colour_lens(*names: str) -> Pose | None:
    """The colour optical frame in the depth one, for the first name that mentions one model."""
    for name in names:
        found = [right for model, right in COLOUR_LENS_M.items() if model in name.lower()]
        if len(found) == 1:
            return _SAME.moved([found[0], 0, 0])
    return None
