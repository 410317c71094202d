"""Many copies of a MuJoCo model, stepped by a pool of threads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco import rollout

from rpent.cores import usable_cores
from rpent.geometry.vectors import Array


class Physics:
    """A batch of MuJoCo simulations that each advance by `period_s` a step."""

    def __init__(self, models: Sequence[Any], period_s: float, threads: int | None = None) -> None:
        """Takes a model for each copy. They may differ in their values, but not their sizes."""
        self.models = list(models)
        first = self.models[0]
        threads = min(threads or usable_cores(), len(models))
        self._pool = rollout.Rollout(nthread=threads if threads > 1 else 0)
        self._scratch = [mujoco.MjData(first) for _ in range(threads)]
        self._substeps = round(period_s / first.opt.timestep)
        width = mujoco.mj_stateSize(first, mujoco.mjtState.mjSTATE_FULLPHYSICS)
        self._state = np.zeros((len(models), width))
        self._path = np.empty((len(models), self._substeps, width))
        self.qpos: Array = self._state[:, 1 : 1 + first.nq]
        """(N, nq). Writing to it, or to `qvel`, sets the state."""
        self.qvel: Array = self._state[:, 1 + first.nq :][:, : first.nv]

    def step(self, controls: Array) -> None:
        """Hold (N, nu) controls for one period."""
        held = np.repeat(controls[:, None], self._substeps, axis=1)
        # The checks would loop over the models in Python at every step.
        self._pool.rollout(
            self.models,
            self._scratch,
            self._state,
            held,
            skip_checks=True,
            nstep=self._substeps,
            state=self._path,
        )
        self._state[:] = self._path[:, -1]

    def close(self) -> None:
        if self._pool.rollout_ is not None:
            self._pool.close()
