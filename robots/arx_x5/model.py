"""The arms as a MuJoCo model. The joints are the published ones, and the shapes are our own."""

from __future__ import annotations

import itertools
from typing import Any

import mujoco

from robots._shared.arms.model import ArmModel, IkSettings
from robots._shared.simulation.mujoco_pose import placed
from robots.arx_x5.embodiment import (
    BASES,
    FINGERTIPS,
    GRIPPER,
    JOINTS,
    MAX_OPENING_M,
    MOUNTS,
    REACH_M,
    SHOULDER_HEIGHT_M,
    Mount,
)
from rpent.geometry.pose import Pose

FINGERS = ("finger_a", "finger_b")

_LIGHT, _DARK = (0.82, 0.83, 0.85, 1), (0.13, 0.13, 0.14, 1)
# Each link is a tube through these points, of this radius.
_TUBES: tuple[tuple[list[Any], float], ...] = (
    ([(0, 0, 0.01), (0.02, 0, 0.04)], 0.032),
    ([(0, 0, 0), (-0.264, 0, 0)], 0.024),
    ([(0, 0, 0), (0.04, 0, -0.056), (0.245, 0, -0.056)], 0.022),
    ([(0, 0, 0), (0.068, 0, -0.06)], 0.022),
    ([(0, 0, 0.01), (0, 0, 0.0865)], 0.022),
    ([(0, 0, 0), (0.045, 0, 0)], 0.028),
)
_FINGER_ROOT_M = 0.08657
_FINGER_HALVES = (0.035, 0.004, 0.009)


def with_arms(spec: Any) -> Any:
    """`spec` with both arms and every camera. Parts are named like `left/link6`."""
    for arm, base in BASES.items():
        body = spec.worldbody.add_body(name=f"{arm}/base", **placed(base))
        _box(body, (0, 0, 0.02), (0.04, 0.04, 0.02))
        for number, (joint, tube) in enumerate(zip(JOINTS, _TUBES, strict=True), 1):
            body = body.add_body(name=f"{arm}/link{number}", pos=joint.origin)
            body.quat = (0, 1, 0, 0) if joint.roll else (1, 0, 0, 0)
            body.add_joint(name=f"{arm}/joint{number}", axis=joint.axis, range=joint.limits)
            _tube(body, *tube)
        _add_hand(body, arm)
    for name, mount in MOUNTS.items():
        _add_camera(spec.body(f"{mount.arm}/link6") if mount.arm else spec.worldbody, name, mount)
    return spec


def empty_spec() -> Any:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    return spec


ARX_X5 = ArmModel(
    build=lambda bases: with_arms(empty_spec()),
    joints=tuple(f"joint{number}" for number in range(1, len(JOINTS) + 1)),
    links=("base", *(f"link{number}" for number in range(1, len(JOINTS) + 1))),
    tcp="tips",
    gripper=GRIPPER,
    # Where the IK cannot match both, it keeps the position and lets the hand tilt.
    ik=IkSettings(orientation_cost=0.03, iterations=8, settled_within=1e-4),
    shoulder_height=SHOULDER_HEIGHT_M,
    reach=REACH_M,
)


def joint_span(model: Any, arm: str) -> slice:
    """Where an arm's six joints, and then its two fingers, are in `qpos`."""
    first = int(model.joint(f"{arm}/joint1").qposadr[0])
    return slice(first, first + len(JOINTS) + len(FINGERS))


def _add_hand(link6: Any, arm: str) -> None:
    link6.add_site(name=f"{arm}/tips", group=4, **placed(FINGERTIPS))
    _box(link6, (0.074, 0, 0), (0.012, 0.056, 0.014))
    _box(link6, (0.066, 0, 0.04), (0.01, 0.02, 0.026))
    for name, side in zip(FINGERS, (1, -1), strict=True):
        finger = link6.add_body(name=f"{arm}/{name}", pos=(_FINGER_ROOT_M, 0, 0))
        finger.add_joint(
            name=f"{arm}/{name}",
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=(0, side, 0),
            range=(0, MAX_OPENING_M / 2),
        )
        _box(finger, (_FINGER_HALVES[0], side * _FINGER_HALVES[1], 0), _FINGER_HALVES)


def _add_camera(body: Any, name: str, mount: Mount) -> None:
    """MuJoCo's cameras look along -z with +y up."""
    pose = Pose(mount.pose.position, mount.pose.rotation * [1, -1, -1])
    body.add_camera(name=name, fovy=mount.vertical_fov * 180 / mujoco.mjPI, **placed(pose))


def _tube(body: Any, points: list[Any], radius: float) -> None:
    for start, end in itertools.pairwise(points):
        shape = mujoco.mjtGeom.mjGEOM_CAPSULE
        body.add_geom(type=shape, fromto=(*start, *end), size=(radius, 0, 0), rgba=_LIGHT)


def _box(body: Any, centre: tuple[float, ...], halves: tuple[float, ...]) -> None:
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=halves, rgba=_DARK)
