"""The twin's MuJoCo model: a table, the arms, and a scene of things and cameras."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from robots._shared.arms import fr3
from robots._shared.arms.franka_models import with_joint_ranges
from robots._shared.cell.names import ARMS
from robots._shared.franka_twin import tableware
from robots._shared.simulation.mujoco_pose import placed
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import UP, Array, unit, vector

PHYSICS_STEP_S = 0.004

# Soft joints, as under a Franka's impedance control. All lag alike, so a hand's path is straight.
_STIFFNESS = (900.0, 900.0, 900.0, 900.0, 400.0, 300.0, 150.0)
_LAG_S = 0.08
_GRIP_STIFFNESS, _GRIP_FORCE_N, _FINGER_DAMPING = 20_000.0, 50.0, 300.0
_TABLE_BIT = 2

WORLD = f"""
<mujoco>
  <compiler angle="radian"/>
  <option timestep="{PHYSICS_STEP_S}" integrator="implicitfast" cone="elliptic" impratio="10">
    <flag multiccd="enable"/>
  </option>
  <statistic extent="2"/>
  <visual>
    <headlight ambient="0.4 0.4 0.4" diffuse="0.35 0.35 0.35" specular="0 0 0"/>
    <quality offsamples="0" numslices="24" numquads="1"/>
    <map znear="0.005" zfar="3"/>
  </visual>
  <worldbody>
    <light directional="true" dir="-0.3 0.4 -1" diffuse="0.4 0.4 0.4" specular="0 0 0"
           castshadow="false"/>
  </worldbody>
</mujoco>
"""


@dataclass(frozen=True)
class Lens:
    """A simulated camera's image size and vertical field of view, and whether it has depth."""

    rows: int
    cols: int
    fovy_degrees: float
    depth: bool


LENSES = {
    "d455": Lens(480, 640, 58, depth=True),
    "left_wrist": Lens(240, 320, 80, depth=False),
    "base": Lens(360, 480, 65, depth=True),
    "right_wrist": Lens(240, 320, 80, depth=False),
}


class Scene(ABC):
    """What a twin has besides its arms: the things on its table, and its cameras."""

    lenses: Mapping[str, Lens]

    @abstractmethod
    def furnish(self, spec: Any) -> None:
        """Add the things, each as a free or a mocap body."""

    @abstractmethod
    def add_cameras(self, spec: Any, middle: Array) -> None:
        """Add a camera for each lens. `middle` is on the table, between the arms' bases."""

    @abstractmethod
    def layout(self, seed: int) -> Mapping[str, tuple[str, Array]]:
        """For each body, an arm, and the body's x, y and heading in that arm's base frame."""


class Desk(Scene):
    """Tableware before the right arm, a basket before the left, and four cameras."""

    lenses = LENSES

    def furnish(self, spec: Any) -> None:
        tableware.add_tableware(spec.worldbody)

    def add_cameras(self, spec: Any, middle: Array) -> None:
        for name, eye, target in (
            ("d455", [1.05, -0.08, 1.05], [0.45, -0.08, 0.12]),
            ("base", [0.1, 0, 0.85], [0.55, 0, 0]),
        ):
            add_camera(spec.worldbody, name, middle + vector(eye), middle + vector(target), UP)
        for arm in ARMS:
            hand = spec.body(f"{arm}/hand")
            add_camera(hand, f"{arm}_wrist", [0.06, 0, 0.03], [0.01, 0, 0.2], [1, 0, 0])

    def layout(self, seed: int) -> Mapping[str, tuple[str, Array]]:
        places = tableware.layout(seed).items()
        return {name: ("left" if name == tableware.BASKET else "right", at) for name, at in places}


DESK = Desk()


def build_model(
    bases: Mapping[str, Pose],
    table_z: float,
    scene: Scene = DESK,
    models: Mapping[str, str] | None = None,
) -> Any:
    spec = mujoco.MjSpec.from_string(WORLD)
    middle = vector([*np.mean([base.position[:2] for base in bases.values()], axis=0), table_z])
    table = spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        pos=middle + vector([0.4, 0, 0]),
        size=[0.65, 1.1, 2],
        rgba=[0.55, 0.57, 0.6, 1],
    )
    scene.furnish(spec)
    with_joint_ranges(fr3.with_arms(spec, bases), models or {})
    scene.add_cameras(spec, middle)
    for arm in bases:
        tune(spec, arm)
    for geom in spec.geoms:
        geom.solref, geom.solimp = [2 * PHYSICS_STEP_S, 1], [0.98, 0.995, 0.001, 0.5, 2]
        # MuJoCo 3.3 can find a level cylinder centimetres deep in a plane, and fling it away.
        if geom.contype and geom.type != mujoco.mjtGeom.mjGEOM_CYLINDER:
            geom.conaffinity |= _TABLE_BIT
    table.contype, table.conaffinity = _TABLE_BIT, 0
    return spec.compile()


def add_camera(
    body: Any, name: str, eye: Any, target: Any, up: Any, lenses: Mapping[str, Lens] = LENSES
) -> None:
    back = unit(vector(eye) - vector(target))
    right = unit(np.cross(vector(up), back))
    pose = Pose(vector(eye), np.column_stack([right, np.cross(back, right), back]))
    body.add_camera(name=name, fovy=lenses[name].fovy_degrees, **placed(pose))


def tune(spec: Any, arm: str) -> None:
    """Give an arm servos that, like a Franka's controller, cancel its weight and friction."""
    for name in (*fr3.LINKS, *fr3.FINGERS):
        spec.body(f"{arm}/{name}").gravcomp = 1
    for name, stiffness in zip(fr3.JOINTS, _STIFFNESS, strict=True):
        spec.joint(f"{arm}/{name}").frictionloss = 0
        _servo(spec.actuator(f"{arm}/{name}"), stiffness, _LAG_S * stiffness)
    for number in (1, 2):
        finger = spec.joint(f"{arm}/finger_joint{number}")
        finger.frictionloss, finger.armature, finger.damping = 0, 2.0, _FINGER_DAMPING
    for name in fr3.FINGERS:
        # One flat pad makes fewer contacts than the model's five.
        boxes = [g for g in spec.body(f"{arm}/{name}").geoms if g.type == mujoco.mjtGeom.mjGEOM_BOX]
        boxes[0].pos[1] = boxes[0].size[1]
        for bump in boxes[1:]:
            spec.delete(bump)
    hand = spec.actuator(f"{arm}/hand")
    _servo(hand, _GRIP_STIFFNESS, 0.0)
    hand.ctrlrange, hand.forcerange = [0, 0.04], [-_GRIP_FORCE_N, _GRIP_FORCE_N]


def _servo(actuator: Any, stiffness: float, damping: float) -> None:
    actuator.gainprm[0] = stiffness
    actuator.biasprm[:3] = [0, -stiffness, -damping]
