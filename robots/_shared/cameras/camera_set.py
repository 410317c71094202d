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
from robots._shared.cell.devices import CameraDevice
from robots._shared.cell.robot_file import RobotFile
from robots._shared.drivers.rig import Reading
from robots._shared.versions import installed
from rpent.errors import unknown
from rpent.geometry.camera import Frame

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

    def __init__(self, file: RobotFile, mounts: Mapping[str, Mount]) -> None:
        self._devices, self._mounts = file.cameras.devices(), mounts
        self._max_age_s = file.safety.max_camera_age_s
        self._kinematics = Kinematics(file.bases(), file.rest())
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
        hands = {arm: reading.pose for arm, reading in readings.items()}
        while self._unfitted:
            arm, stroke = self._unfitted.popitem()
            self._kinematics.fit_hand(arm, readings[arm], stroke)
        body = self._kinematics.body(readings)
        frames = {}
        for name in cameras:
            picture, timestamp = self._streams[name].next_picture(self._max_age_s)
            mount, lens = self._mounts.get(name), picture.intrinsics
            frames[name] = Frame(
                picture.rgb,
                picture.depth if mount else None,
                np.full((3, 3), np.nan) if lens is None else lens,
                mount.cam2world(hands) if mount else np.full((4, 4), np.nan),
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
