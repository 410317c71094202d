"""The physics that the MuJoCo twins share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

from rpent.errors import Fault
from rpent.geometry.vectors import Array, vector


def advance(model: Any, data: Any, seconds: float) -> Array:
    """Simulate, then bring the poses, the cameras and the contact forces up to date.

    Returns the external force on every body at each physics step, as (steps, bodies, 3).
    """
    before = data.time
    forces = np.empty((round(seconds / model.opt.timestep), model.nbody, 3))
    for step in forces:
        mujoco.mj_step(model, data)
        mujoco.mj_rnePostConstraint(model, data)
        step[:] = data.cfrc_ext[:, 3:]
    mujoco.mj_kinematics(model, data)
    mujoco.mj_camlight(model, data)
    # MuJoCo resets a simulation that has diverged, to time 0.
    if data.time < before + seconds / 2:
        raise Fault("The twin's physics became unstable.")
    return forces


def force_on(data: Any, bodies: Iterable[str]) -> Array:
    """(3,): the total external force on these bodies, in newtons."""
    return vector(sum(data.body(name).cfrc_ext[3:] for name in bodies))
