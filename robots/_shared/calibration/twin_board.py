"""Sets a twin up for calibration as an operator would, with the board before one camera."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from PIL import Image

from robots._shared.calibration.board import Board, page
from robots._shared.calibration.roles import roles_of
from robots._shared.cell.cell_file import CellFile
from robots._shared.franka_twin.rig import Twin
from robots._shared.franka_twin.scene import Scene
from robots._shared.simulation import mujoco_camera
from robots._shared.simulation.mujoco_pose import placed, pose_of
from rpent.geometry.pose import DOWN, Pose, pointed
from rpent.geometry.vectors import Array, capped, vector

_FROM_FIXED_M, _FROM_WRIST_M, _FROM_FINGERTIPS_M = 0.5, 0.32, 0.27
_LEAST_SQUARE_PIXELS = 23
_THICKNESS_M = 0.002
_PRINTED_PIXELS_PER_TEXEL = 5


class BoardScene(Scene):
    """Another scene with the printed board in it, which is drawn and touches nothing."""

    def __init__(self, scene: Scene, body: str, pose: Pose) -> None:
        """The board is at `pose` in the frame of `body`."""
        self.lenses, self._scene, self._body, self._pose = scene.lenses, scene, body, pose

    def furnish(self, spec: Any) -> None:
        self._scene.furnish(spec)

    def add_cameras(self, spec: Any, middle: Array) -> None:
        self._scene.add_cameras(spec, middle)
        picture = Image.fromarray(page()).reduce(_PRINTED_PIXELS_PER_TEXEL).convert("RGB")
        flat, (width, height) = mujoco.mjtTexture.mjTEXTURE_2D, picture.size
        texture = spec.add_texture(name="board", type=flat, width=width, height=height, nchannel=3)
        texture.data = picture.tobytes()
        material = spec.add_material(name="board", specular=0)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "board"
        # A texture faces its geom's +z, and the board's z points into the page.
        plate = self._pose.carrying(Pose(vector([0, 0, _THICKNESS_M / 2]), DOWN))
        spec.body(self._body).add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=[*Board().outline.max(axis=0)[:2], _THICKNESS_M / 2],
            material="board",
            contype=0,
            conaffinity=0,
            density=0,
            **placed(plate),
        )

    def layout(self, seed: int) -> Mapping[str, tuple[str, Array]]:
        return self._scene.layout(seed)


def with_board(twin: Twin, file: CellFile, camera: str, arm: str) -> Twin:
    """A new twin with the board before the camera. For a fixed camera, `arm` holds it up."""
    twin.reset(0)
    lens = Pose.from_matrix(mujoco_camera.cam2world(twin.data, camera))
    on_hand, size = roles_of(file).cameras[camera].arm, twin.scene.lenses[camera]
    focal = mujoco_camera.intrinsics(twin.model, camera, size.rows, size.cols)[0, 0]
    legible = focal * Board().square_m / _LEAST_SQUARE_PIXELS
    ahead = lens.to_world(vector([0, 0, min(_FROM_WRIST_M if on_hand else _FROM_FIXED_M, legible)]))
    if on_hand:
        return Twin(file, BoardScene(twin.scene, "world", lens.at(ahead)))
    tips, body = twin.read()[arm].pose.position, f"{arm}/hand"
    centre = tips + capped(ahead - tips, _FROM_FINGERTIPS_M)
    facing = Pose(centre, pointed(lens.rotation, np.subtract(centre, lens.position)))
    held = pose_of(twin.data.body(body)).inverse.carrying(facing)
    return Twin(file, BoardScene(twin.scene, body, held))
