"""The ARX X5's kinematics and camera poses, for the twin and for an evaluator alike."""

from __future__ import annotations

from collections.abc import Mapping

import mujoco
import numpy as np
from numpy.typing import NDArray

from robots._shared.arms import kinematics
from robots._shared.simulation.mujoco_camera import cam2world
from robots.arx_x5.embodiment import BASES, HOME, MAX_OPENING_M, MOUNTS
from robots.arx_x5.model import ARX_X5
from rpent.geometry.camera import Frame
from rpent.plant import Posture


class Kinematics(kinematics.Kinematics):
    """Both arms at their bases, with their cameras."""

    def __init__(self) -> None:
        super().__init__(BASES, dict.fromkeys(BASES, HOME), ARX_X5)

    def frames(
        self, postures: Mapping[str, Posture], pictures: Mapping[str, NDArray[np.uint8]]
    ) -> dict[str, Frame]:
        """The pictures as calibrated frames, for arms in these postures."""
        for arm, posture in postures.items():
            self._set_fingers(arm, posture.grip * MAX_OPENING_M)
        self._place({arm: posture.joints for arm, posture in postures.items()})
        mujoco.mj_camlight(self._model, self._data)
        body = self._link_boxes()
        return {
            name: Frame(rgb, None, MOUNTS[name].intrinsics, cam2world(self._data, name), body)
            for name, rgb in pictures.items()
        }
