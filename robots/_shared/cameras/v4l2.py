"""A V4L2 camera, through OpenCV. It has no depth, and does not know its intrinsics."""

from __future__ import annotations

import functools
import time
from pathlib import Path
from typing import Any

import numpy as np

from robots._shared.cameras.opencv import opencv
from robots._shared.cameras.stream import Exposure, Picture
from rpent.errors import Fault

BY_ID = Path("/dev/v4l/by-id")
LONGEST_SIDE = 640

# A Lumos streams only this square of I420, and hangs if it is asked for anything else.
_LUMOS_SIDE = 1280
_RETRY_S = 0.05


class V4l2:
    """A V4L2 camera, read in the first format that it offers."""

    def __init__(self, serial: str) -> None:
        cv2 = opencv("A V4L2 camera")
        self._cv2, self._path = cv2, device_path(serial)
        self._capture = cv2.VideoCapture(str(self._path), cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise Fault(
                f"{self._path} is in use, is no capture device, or needs the group `video`."
            )

    def grab(self) -> Exposure | None:
        arrived, data = self._capture.read()
        if not arrived:
            time.sleep(_RETRY_S)
        return functools.partial(self._decode, data) if arrived and self._is_whole(data) else None

    def close(self) -> None:
        self._capture.release()

    def _is_whole(self, data: Any) -> bool:
        return bool(data.size)

    def _to_rgb(self, data: Any) -> Any:
        return self._cv2.cvtColor(data, self._cv2.COLOR_BGR2RGB)

    def _decode(self, data: Any) -> Picture:
        rgb, cv2 = self._to_rgb(data), self._cv2
        if (scale := LONGEST_SIDE / max(rgb.shape)) < 1:
            rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return Picture(np.asarray(rgb, np.uint8))


class Lumos(V4l2):
    """A Lumos camera, which streams square YU12 frames over V4L2."""

    def __init__(self, serial: str) -> None:
        super().__init__(serial)
        cv2 = self._cv2
        wanted = {
            cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"YU12"),
            cv2.CAP_PROP_CONVERT_RGB: 0,
            cv2.CAP_PROP_FRAME_WIDTH: _LUMOS_SIDE,
            cv2.CAP_PROP_FRAME_HEIGHT: _LUMOS_SIDE,
        }
        for setting, value in wanted.items():
            self._capture.set(setting, value)
        if any(self._capture.get(setting) != value for setting, value in wanted.items()):
            self.close()
            raise Fault(
                f"{self._path} does not stream a Lumos's {_LUMOS_SIDE}x{_LUMOS_SIDE} YU12. "
                "For any other camera, give type: v4l2."
            )

    def _is_whole(self, data: Any) -> bool:
        return bool(data.size == _LUMOS_SIDE**2 * 3 // 2)

    def _to_rgb(self, data: Any) -> Any:
        return self._cv2.cvtColor(data.reshape(-1, _LUMOS_SIDE), self._cv2.COLOR_YUV2RGB_I420)


def device_path(serial: str) -> Path:
    """`serial` is a name in /dev/v4l/by-id, a path, `videoN` or `N`."""
    number = serial.removeprefix("video")
    path = Path(f"/dev/video{number}") if number.isdigit() else BY_ID / serial
    if not path.exists():
        attached = ", ".join(sorted(each.name for each in BY_ID.glob("*"))) or "none"
        raise Fault(f"There is no {path}. Attached, by id: {attached}.")
    return path
