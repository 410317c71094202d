"""Reads a camera continuously, so that its newest picture has a known age."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rpent.errors import Fault, describe
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array

FIRST_FRAME_TIMEOUT_S = 10.0
_CLOSE_TIMEOUT_S = 2.0

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Picture:
    """The parts of a `Frame` that the device knows."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32] | None = None
    intrinsics: Array | None = None
    lens_offset: Pose | None = None
    """A depth camera's colour optical frame, as seen from its depth optical frame."""


Exposure = Callable[[], Picture]
"""A function that decodes one frame. Most frames are never used, so decoding is deferred."""


class Camera(Protocol):
    """A camera driver. Its constructor opens the device, or raises `Fault`."""

    def grab(self) -> Exposure | None:
        """Wait briefly for a new frame, and return None if none arrives."""

    def close(self) -> None: ...


class Stream:
    """Reads one camera in a background thread, and keeps its newest picture."""

    def __init__(self, name: str, connect: Callable[[], Camera]) -> None:
        """Open the camera, and wait for its first frame."""
        self._name = name
        self._arrival = threading.Condition()
        self._newest: Exposure | None = None
        self._arrived_at = -np.inf
        self._closing = False
        try:
            camera = connect()
        except Fault as fault:
            raise Fault(f"The {name} camera cannot be opened. {fault}") from fault
        self._reader = threading.Thread(target=self._read, args=(camera,), daemon=True)
        self._reader.start()
        try:
            self.next_picture(FIRST_FRAME_TIMEOUT_S)
        except Fault:
            self.close()
            raise

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._arrived_at

    def next_picture(self, timeout_s: float) -> tuple[Picture, float]:
        """Wait for a new picture. Returns it and its arrival time, in seconds since 1970."""
        asked = time.monotonic()
        with self._arrival:
            fresh = self._arrival.wait_for(lambda: self._arrived_at > asked, timeout_s)
            exposure, timestamp = self._newest, time.time() - self.age_s
        if not fresh or exposure is None:
            raise Fault(
                f"The {self._name} camera sent no frame for {timeout_s:g} s. Check its cable, and "
                "that its USB port has the bandwidth."
            )
        return exposure(), timestamp

    def close(self) -> None:
        self._closing = True
        self._reader.join(_CLOSE_TIMEOUT_S)

    def _read(self, camera: Camera) -> None:
        try:
            while not self._closing:
                if exposure := camera.grab():
                    with self._arrival:
                        self._newest, self._arrived_at = exposure, time.monotonic()
                        self._arrival.notify_all()
        except Exception as error:  # noqa: BLE001 - the frames grow old, which stops the robot
            log.error("The %s camera failed. %s", self._name, describe(error))
        finally:
            camera.close()
