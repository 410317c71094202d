"""Poses from joints and joints from poses, for the twin and for an evaluator alike."""

from __future__ import annotations

from collections.abc import Mapping

import mink
import mujoco
import numpy as np
from numpy.typing import NDArray

from robots._shared.mujoco_body import link_boxes
from robots._shared.mujoco_camera import cam2world
from robots._shared.mujoco_pose import pose_of, wxyz
from robots.arx_x5.embodiment import BASES, HIGH, LOW, MAX_OPENING_M, MOUNTS
from robots.arx_x5.model import empty_spec, joint_span, with_arms
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector
from rpent.plant import Posture

_ITERATIONS, _SETTLED_RAD, _DAMPING = 8, 1e-4, 1e-4
# Where the wrist cannot do both, the fingertips keep their place and the hand tilts.
_METRES_PER_RADIAN = 0.03


class Kinematics:
    """Everything is in the world frame. It keeps no state from call to call."""

    def __init__(self) -> None:
        model = self._model = with_arms(empty_spec()).compile()
        self._body = mink.Configuration(model)
        self._data = self._body.data
        self._spans = {arm: joint_span(model, arm) for arm in BASES}
        self._reach = {
            arm: mink.FrameTask(f"{arm}/tips", "site", 1.0, _METRES_PER_RADIAN) for arm in BASES
        }
        self._limits = [mink.ConfigurationLimit(model)]

    def pose(self, arm: str, joints: Array) -> Pose:
        """Of the point between the fingertips."""
        self._place({arm: Posture(joints, 1.0)})
        return pose_of(self._data.site(f"{arm}/tips"))

    def solve(self, arm: str, goal: Pose, start: Array) -> Array:
        """The joints near `start` that come closest to `goal` within the joint limits."""
        self._data.qpos[:] = 0
        self._place({arm: Posture(np.clip(start, LOW, HIGH), 0.5)})
        task = self._reach[arm]
        task.set_target(mink.SE3(vector([*wxyz(goal), *goal.position])))
        for _ in range(_ITERATIONS):
            step = mink.solve_ik(self._body, [task], 1.0, "daqp", _DAMPING, limits=self._limits)
            self._body.integrate_inplace(step, 1.0)
            if np.abs(step).max() < _SETTLED_RAD:
                break
        return vector(np.clip(self._data.qpos[self._spans[arm]][: len(start)], LOW, HIGH))

    def frames(
        self, postures: Mapping[str, Posture], pictures: Mapping[str, NDArray[np.uint8]]
    ) -> dict[str, Frame]:
        """The pictures with their calibration, for arms that stand like this."""
        self._place(postures)
        mujoco.mj_camlight(self._model, self._data)
        body = np.concatenate([link_boxes(self._model, self._data, f"{a}/base") for a in BASES])
        return {
            name: Frame(rgb, None, MOUNTS[name].intrinsics, cam2world(self._data, name), body)
            for name, rgb in pictures.items()
        }

    def _place(self, postures: Mapping[str, Posture]) -> None:
        for arm, posture in postures.items():
            fingers = [posture.grip * MAX_OPENING_M / 2] * 2
            self._data.qpos[self._spans[arm]] = [*posture.joints, *fingers]
        self._body.update()
