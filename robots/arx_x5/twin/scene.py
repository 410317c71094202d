"""The twin's MuJoCo model: the arms, a table, and three objects that a seed sizes and places."""

from __future__ import annotations

import itertools
import math
from typing import Any

import mujoco
import numpy as np

from robots.arx_x5.embodiment import BASES, IMAGE_SIZE, JOINTS, TABLE_Z
from robots.arx_x5.model import FINGERS, with_arms
from rpent.geometry.vectors import Array, length, vector

PHYSICS_STEP_S = 0.004
RED, BLUE, CAN = "red_block", "blue_block", "green_can"

_COLOURS = {RED: (0.85, 0.12, 0.1, 1), BLUE: (0.12, 0.3, 0.85, 1), CAN: (0.15, 0.65, 0.25, 1)}
# The least and the most half size along x, y and z. A can has a radius and a half height.
_HALVES = {
    RED: ([0.015, 0.015, 0.015], [0.03, 0.022, 0.025]),
    BLUE: ([0.022, 0.022, 0.012], [0.032, 0.032, 0.022]),
    CAN: ([0.016, 0.015, 0], [0.024, 0.025, 0]),
}
_APART_M = 0.12
_STIFFNESS, _LAG_S = 800.0, 0.04
_GRIP_STIFFNESS, _GRIP_LAG_S = 1500.0, 0.06

_WORLD = f"""
<mujoco>
  <compiler angle="radian"/>
  <option timestep="{PHYSICS_STEP_S}" integrator="implicitfast" cone="elliptic" impratio="10">
    <flag multiccd="enable"/>
  </option>
  <statistic extent="2"/>
  <visual>
    <global offheight="{IMAGE_SIZE[0]}" offwidth="{IMAGE_SIZE[1]}"/>
    <headlight ambient="0.4 0.4 0.4" diffuse="0.2 0.2 0.2" specular="0 0 0"/>
    <quality offsamples="0" shadowsize="0" numslices="20" numstacks="6" numquads="1"/>
    <map znear="0.003" zfar="4"/>
  </visual>
  <worldbody>
    <light directional="true" dir="0.4 0.3 -1" diffuse="0.5 0.5 0.5" specular="0 0 0"
           castshadow="false"/>
    <geom type="plane" size="6 6 6" rgba="0.45 0.47 0.5 1" contype="0" conaffinity="0"/>
    <geom type="box" pos="0 0 {TABLE_Z - 0.03}" size="0.8 0.6 0.03" rgba="0.72 0.62 0.5 1"/>
  </worldbody>
</mujoco>
"""


def build_model(seed: int) -> Any:
    spec, random = mujoco.MjSpec.from_string(_WORLD), np.random.default_rng(seed)
    with_arms(spec)
    for number, arm in enumerate(BASES):
        _motorise(spec, arm, 2 << number)
    for name, place in zip(_COLOURS, _places(random), strict=True):
        _add_object(spec, name, place, random)
    for geom in spec.geoms:
        geom.solref, geom.solimp = [2 * PHYSICS_STEP_S, 1], [0.98, 0.995, 0.001, 0.5, 2]
    return spec.compile()


def _places(random: np.random.Generator) -> list[Array]:
    """Three places (2,) that one arm can reach from above, and the head camera sees."""
    base = BASES["left" if random.random() < 0.5 else "right"].position[:2]
    inwards = -math.copysign(1, base[0])
    while True:
        polar = random.uniform([0.25, 0], [0.42, 1.1], (len(_COLOURS), 2))
        places = [base + r * vector([inwards * math.sin(a), math.cos(a)]) for r, a in polar]
        if all(length(a - b) > _APART_M for a, b in itertools.combinations(places, 2)):
            return places


def _add_object(spec: Any, name: str, place: Array, random: np.random.Generator) -> None:
    halves, heading = random.uniform(*_HALVES[name]), random.uniform(0, math.pi)
    body = spec.worldbody.add_body(
        name=name,
        pos=[*place, TABLE_Z + halves[1 if name == CAN else 2]],
        quat=[math.cos(heading / 2), 0, 0, math.sin(heading / 2)],
    )
    body.add_freejoint(name=name)
    shape = mujoco.mjtGeom.mjGEOM_CYLINDER if name == CAN else mujoco.mjtGeom.mjGEOM_BOX
    body.add_geom(name=name, type=shape, size=halves, rgba=_COLOURS[name], density=600)


def _motorise(spec: Any, arm: str, bit: int) -> None:
    """Add position servos that cancel the arm's weight, and turn off its self-collisions."""
    for body in spec.bodies:
        if body.name.startswith(f"{arm}/"):
            body.gravcomp = 1
            for geom in body.geoms:
                geom.contype, geom.conaffinity = bit, 0b111 ^ bit
    for number in range(1, len(JOINTS) + 1):
        _add_servo(spec, f"{arm}/joint{number}", _STIFFNESS, _LAG_S, armature=0.1)
    fingers = [f"{arm}/{name}" for name in FINGERS]
    for finger in fingers:
        _add_servo(spec, finger, _GRIP_STIFFNESS, _GRIP_LAG_S, armature=1.0)
    tie = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=fingers[0], name2=fingers[1])
    tie.data[:5] = [0, 1, 0, 0, 0]


def _add_servo(spec: Any, joint: str, stiffness: float, lag_s: float, armature: float) -> None:
    spec.joint(joint).armature, spec.joint(joint).damping = armature, lag_s * stiffness
    servo = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    servo.gainprm[0], servo.biasprm[1] = stiffness, -stiffness
