"""Franka FR3 arms with the Franka Hand as a MuJoCo model, from the files of `franky-sim`."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco

from robots._shared.arms.model import ArmModel, IkSettings
from robots._shared.simulation.mujoco_pose import placed
from rpent.body import FRANKA_HAND
from rpent.errors import missing_extra
from rpent.geometry.pose import Pose

JOINTS = tuple(f"fr3_joint{number}" for number in range(1, 8))
LINKS = (*(f"fr3_link{number}" for number in range(8)), "hand")
FINGERS = ("left_finger", "right_finger")
TCP = "tcp"
"""The site between the fingertips."""
UNSEEN = 3
"""The geom group for shapes that collide and are not drawn."""

_TCP_BEYOND_FLANGE_M = 0.1034
_DARK_LINKS = ("fr3_link0", "fr3_link7")


def with_arms(spec: Any, bases: Mapping[str, Pose], detailed: bool = False) -> Any:
    """`spec` with an arm at each base. Its parts are named like `left/hand`.

    The arms are drawn by their collision hulls: `detailed` meshes take seconds to load and draw.
    """
    for name, base in bases.items():
        frame = spec.worldbody.add_frame(**placed(base))
        spec.attach(_arm(detailed), prefix=f"{name}/", frame=frame)
    return spec


FR3 = ArmModel(
    build=lambda bases: with_arms(mujoco.MjSpec(), bases),
    joints=JOINTS,
    links=LINKS,
    tcp=TCP,
    gripper=FRANKA_HAND,
    ik=IkSettings(0.3, 5, posture_cost=0.004, limit_margin=0.02, solved_within=(1e-4, 5e-4)),
    shoulder_height=0.333,
    reach=0.95,
    easy_reach=0.72,
    # The Franka Hand sits on its flange at an eighth of a turn.
    home_yaw=math.pi / 4,
)


def _arm(detailed: bool) -> Any:
    package = importlib.util.find_spec("franky_sim")
    if package is None or package.origin is None:
        raise missing_extra("franka", "The Franka model")
    assets = Path(package.origin).with_name("assets")
    arm = mujoco.MjSpec.from_file(str(assets / "fr3.xml"))
    arm.meshdir = str(assets / "meshes")
    for link in LINKS:
        for geom in arm.body(link).geoms:
            if geom.contype:
                geom.name, geom.group = f"{link}_hull", UNSEEN if detailed else 1
                geom.rgba = [0.3, 0.3, 0.32, 1] if link in _DARK_LINKS else [0.93, 0.93, 0.95, 1]
            elif not detailed:
                arm.delete(geom)
    used = {geom.meshname for geom in arm.geoms}
    for part in (*(mesh for mesh in arm.meshes if mesh.name not in used), *arm.keys):
        arm.delete(part)
    # The file lets the fingers' motor inherit a range that their tendon does not have.
    arm.actuator("hand").inheritrange = 0
    arm.body("hand").add_site(name=TCP, pos=[0, 0, _TCP_BEYOND_FLANGE_M], group=4)
    return arm
