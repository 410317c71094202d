"""The twin as a `Rig`. Time passes only in `drive`, so the same targets give the same episode."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from robots._shared.arms import fr3
from robots._shared.cell.cell_file import TABLE_BELOW_BOX_M, CellFile
from robots._shared.drivers.rig import Reading, Target
from robots._shared.franka_twin import require_extra, tableware
from robots._shared.franka_twin.scene import DESK, Scene, build_model
from robots._shared.simulation import mujoco_camera
from robots._shared.simulation.mujoco_body import link_boxes
from robots._shared.simulation.mujoco_canvas import Canvas
from robots._shared.simulation.mujoco_pose import pose_of
from robots._shared.simulation.mujoco_twin import advance
from rpent.geometry.camera import Frame
from rpent.geometry.pose import yaw_of
from rpent.geometry.vectors import Array, vector


class Twin:
    """A cell's arms and cameras simulated in MuJoCo, behind the same interface as real ones."""

    simulated = True
    tick_s = 0.1
    max_opening = 0.08

    def __init__(self, file: CellFile, scene: Scene = DESK) -> None:
        self.versions: Mapping[str, str] = require_extra()
        self._bases, self._rest, self.scene = file.bases(), file.rest(), scene
        floor = max(box.world_bounds()[0][2] for box in file.boxes().values())
        given = file.workspace.table_z
        self._table_z = floor - TABLE_BELOW_BOX_M if given is None else given
        self.model = build_model(self._bases, self._table_z, scene, file.models())
        self.data = mujoco.MjData(self.model)
        self._readings: dict[str, Reading] = {}
        self._frames: dict[str, Frame] = {}
        """The frames that have been rendered since the last control step."""
        self._canvas: Canvas | None = None

    def reset(self, seed: int) -> None:
        mujoco.mj_resetData(self.model, self.data)
        for name, (arm, (x, y, heading)) in self.scene.layout(seed).items():
            base = self._bases[arm]
            position = [*base.to_world(vector([x, y, 0]))[:2], self._table_z]
            quat = tableware.heading_quat(heading + yaw_of(base.rotation))
            if (fixed := self.model.body(name).mocapid[0]) >= 0:
                self.data.mocap_pos[fixed], self.data.mocap_quat[fixed] = position, quat
            else:
                self.data.joint(name).qpos = [*position, *quat]
        for arm in self._bases:
            self.data.qpos[self._span(arm)] = [*self._rest[arm], *[self.max_opening / 2] * 2]
            self._command(arm, self._rest[arm], self.max_opening)
        self._run()

    def read(self) -> Mapping[str, Reading]:
        return self._readings

    def drive(self, targets: Mapping[str, Target]) -> None:
        for arm, target in targets.items():
            self._command(arm, target.joints, target.opening)
        self._run()

    def hold(self) -> None:
        """The twin only moves when it is driven."""

    def recover(self) -> None:
        """The twin has no errors of its own to reset."""

    def camera_ages(self) -> Mapping[str, float]:
        return dict.fromkeys(self.scene.lenses, 0.0)

    def capture(self, cameras: Sequence[str]) -> dict[str, Frame]:
        model, data = self.model, self.data
        self._canvas = self._canvas or Canvas(model)
        body = np.concatenate([link_boxes(model, data, f"{arm}/fr3_link0") for arm in self._bases])
        frames = self._frames
        for name in (each for each in cameras if each not in frames):
            lens = self.scene.lenses[name]
            rgb, depth = self._canvas.draw(data, name, (lens.rows, lens.cols), depth=lens.depth)
            intrinsics = mujoco_camera.intrinsics(model, name, *rgb.shape[:2])
            frames[name] = Frame(rgb, depth, intrinsics, mujoco_camera.cam2world(data, name), body)
        return {name: frames[name] for name in cameras}

    def close(self) -> None:
        if self._canvas is not None:
            self._canvas.close()
            self._canvas = None

    def _span(self, arm: str, address: str = "qposadr") -> slice:
        """Where an arm's seven joints and two fingers are in `qpos` or, by `dofadr`, in `qvel`."""
        first = getattr(self.model.joint(f"{arm}/{fr3.JOINTS[0]}"), address)[0]
        return slice(first, first + 9)

    def _command(self, arm: str, joints: Any, opening: float) -> None:
        first = self.model.actuator(f"{arm}/{fr3.JOINTS[0]}").id
        self.data.ctrl[first : first + 8] = [*joints, opening / 2]

    def _run(self) -> None:
        forces, self._frames = self._advance(), {}
        self._readings = {arm: self._measure(arm, forces) for arm in self._bases}

    def _advance(self) -> Array:
        return advance(self.model, self.data, self.tick_s)

    def _measure(self, arm: str, forces: Array) -> Reading:
        first = self.model.body(f"{arm}/{fr3.LINKS[1]}").id
        hand = forces[:, [self.model.body(f"{arm}/{n}").id for n in ("hand", *fr3.FINGERS)]]
        parts = np.concatenate([forces[:, first : first + 7], hand.sum(1, keepdims=True)], axis=1)
        positions = self.data.qpos[self._span(arm)]
        return Reading(
            pose=pose_of(self.data.site(f"{arm}/{fr3.TCP}")),
            joints=positions[:7].copy(),
            joint_velocities=self.data.qvel[self._span(arm, "dofadr")][:7].copy(),
            opening=max(0.0, float(positions[7:].sum())),
            force=parts[-1, -1],
            contacts=np.linalg.norm(parts, axis=2),
        )
