"""The physics that the MuJoCo twins share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import mujoco

from rpent.errors import Fault
from rpent.geometry.vectors import Array, vector


def advance(model: Any, data: Any, seconds: float) -> None:
    """Simulate, then bring the poses, the cameras and the contact forces up to date."""
    before = data.time
    mujoco.mj_step(model, data, round(seconds / model.opt.timestep))
    mujoco.mj_rnePostConstraint(model, data)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_camlight(model, data)
    # MuJoCo resets a simulation that has diverged, to time 0.
    if data.time < before + seconds / 2:
        raise Fault("The twin's physics became unstable.")


def force_on(data: Any, bodies: Iterable[str]) -> Array:
    """(3,): the total external force on these bodies, in newtons."""
    return vector(sum(data.body(name).cfrc_ext[3:] for name in bodies))
