"""Opens a real cell's cameras, and gives their frames with each one's calibration."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from robots._shared.arms.kinematics import Kinematics
from robots._shared.calibration.mounts import Mount
from robots._shared.cameras.realsense import RealSense
from robots._shared.cameras.stream import Camera, Stream
from robots._shared.cameras.v4l2 import Lumos, V4l2
from robots._shared.cell.cell_file import CellFile
from robots._shared.cell.devices import CameraDevice
from robots._shared.drivers.rig import Reading
from robots._shared.versions import installed
from rpent.errors import unknown
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array

_PACKAGES = {"realsense": "pyrealsense2", "lumos": "opencv-python", "v4l2": "opencv-python"}


def open_stream(name: str, device: CameraDevice) -> Stream:
    if device.type not in _PACKAGES:
        raise unknown(f"type of the {name} camera", device.type, _PACKAGES)
    return Stream(name, functools.partial(_connect, device))


def _connect(device: CameraDevice) -> Camera:
    if device.type == "realsense":
        return RealSense(device.serial, device.recording)
    return Lumos(device.serial) if device.type == "lumos" else V4l2(device.serial)


class CameraSet:
    """The camera half of a `Rig`. Unknown parts of a camera's calibration are NaN."""

    def __init__(self, file: CellFile, mounts: Mapping[str, Mount]) -> None:
        self._devices, self._mounts = file.cameras.devices(), mounts
        self._max_age_s = file.safety.max_camera_age_s
        self._kinematics = Kinematics(file.bases(), file.rest())
        self._flanges: Kinematics | None = None
        """A second model with a Franka Hand's tool point, for cameras calibrated to the flange."""
        if any(mount.by_flange for mount in mounts.values()):
            self._flanges = Kinematics(file.bases(), file.rest())
        self._unfitted = file.robotiq_strokes()
        self._streams: dict[str, Stream] = {}
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            for name, device in self._devices.items():
                self._streams[name] = open_stream(name, device)
            undo.pop_all()
        # OpenCV comes under several names, so the usual one may be absent.
        self.versions = installed(*(_PACKAGES[device.type] for device in self._devices.values()))

    def ages(self) -> dict[str, float]:
        return {name: stream.age_s for name, stream in self._streams.items()}

    def capture(self, cameras: Sequence[str], readings: Mapping[str, Reading]) -> dict[str, Frame]:
        """Wait for a new frame from each camera. `readings` gives the arms' postures."""
        while self._unfitted:
            arm, stroke = self._unfitted.popitem()
            self._kinematics.fit_hand(arm, readings[arm], stroke)
        body = self._kinematics.body(readings)
        frames = {}
        for name in cameras:
            picture, timestamp = self._streams[name].next_picture(self._max_age_s)
            mount, lens = self._mounts.get(name), picture.intrinsics
            if mount and picture.lens_offset:
                mount = mount.with_lens_offset(picture.lens_offset)
            frames[name] = Frame(
                picture.rgb,
                picture.depth if mount else None,
                np.full((3, 3), np.nan) if lens is None else lens,
                self._cam2world(mount, readings) if mount else np.full((4, 4), np.nan),
                body,
                timestamp,
            )
        return frames

    def recover(self) -> None:
        """Reopen each camera that has stopped sending frames."""
        for name, age in self.ages().items():
            if age > self._max_age_s:
                self._streams[name].close()
                self._streams[name] = open_stream(name, self._devices[name])

    def close(self) -> None:
        for stream in self._streams.values():
            stream.close()

    def _cam2world(self, mount: Mount, readings: Mapping[str, Reading]) -> Array:
        hands = {arm: reading.pose for arm, reading in readings.items()}
        if mount.by_flange and self._flanges:
            hands = {arm: self._flanges.pose(arm, now.joints) for arm, now in readings.items()}
        return mount.cam2world(hands)
