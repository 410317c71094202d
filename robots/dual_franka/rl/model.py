"""One arm of the twin, simplified so that large batches simulate quickly."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from robots._shared.arms import fr3
from robots._shared.franka_twin.scene import WORLD, add_camera, tune
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import UP

ARM, CAMERA, MARKER = "right", "d455", "target"
CONTROL_PERIOD_S, PHYSICS_STEP_S = 0.1, 0.02


def arm_spec() -> Any:
    """The twin's right arm, with its inertia and servos, at a table. Its fingers are fixed shut,
    and nothing collides until a task says what should."""
    spec = mujoco.MjSpec.from_string(WORLD)
    spec.option.timestep = PHYSICS_STEP_S
    spec.option.enableflags = 0
    fr3.with_arms(spec, {ARM: Pose(np.zeros(3), np.eye(3))})
    tune(spec, ARM)
    fingers = [spec.joint(f"{ARM}/finger_joint{number}") for number in (1, 2)]
    for part in (spec.actuator(f"{ARM}/hand"), *spec.equalities, *spec.tendons, *fingers):
        spec.delete(part)
    world = spec.worldbody
    world.add_geom(
        name="table",
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        pos=[0.4, 0, 0],
        size=[0.65, 0.7, 2],
        rgba=[0.55, 0.57, 0.6, 1],
    )
    marker = world.add_body(name=MARKER, mocap=True)
    marker.add_geom(name=MARKER, size=[0.02, 0, 0], rgba=[0.9, 0.15, 0.15, 0.6])
    add_camera(world, CAMERA, [1.35, -0.5, 0.75], [0.45, 0, 0.22], UP)
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
    return spec
