"""Adds the robot's onboard cameras to a model that lacks them."""

from __future__ import annotations

from typing import NamedTuple
from xml.etree import ElementTree


class _Mount(NamedTuple):
    """A camera's mount in MuJoCo's terms: `quat` is wxyz, and `fovy` is in degrees."""

    body: str
    pos: str
    quat: str
    fovy: str


_BASE, _TOP = "mobilebase0_base", "mobilebase0_support"
_MOUNTS = {
    # These two are where every RoboCasa kitchen has them.
    "robot0_agentview_left": _Mount(_TOP, "-.5 .35 1.05", ".55624 .29935 -.37679 -.67751", "60"),
    "robot0_agentview_right": _Mount(_TOP, "-.5 -.35 1.05", ".67751 .37679 -.29935 -.55624", "60"),
    # On the base's nose, looking ahead and 20 degrees down.
    "mobilebase0_navview": _Mount(_BASE, ".1 0 .6", ".57923 .40558 -.40558 -.57923", "90"),
}


def with_cameras(xml: str) -> str:
    """A MuJoCo model's XML, with the missing cameras added."""
    root = ElementTree.fromstring(xml)
    bodies = {body.get("name"): body for body in root.iter("body")}
    present = {camera.get("name") for camera in root.iter("camera")}
    for name, (body, pos, quat, fovy) in _MOUNTS.items():
        if name not in present:
            ElementTree.SubElement(bodies[body], "camera", name=name, pos=pos, quat=quat, fovy=fovy)
    return ElementTree.tostring(root, encoding="unicode")
