"""A RealSense camera: colour, and depth aligned to it, with the device's own calibration."""

from __future__ import annotations

import contextlib
import functools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import RectBivariateSpline

from robots._shared.cameras.opencv import opencv
from robots._shared.cameras.registration import register_depth
from robots._shared.cameras.stream import Exposure, Picture
from rpent.errors import Fault, missing_extra
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector

COLS, ROWS, FPS = 640, 480, 15
SETTLING_FRAMES = 30
"""A camera's first frames are dropped, while its automatic exposure settles."""

_GRAB_TIMEOUT_MS = 200
_LENS_SAMPLES = 16


class RealSense:
    """A RealSense opened by its serial number, or a recording played in its place."""

    def __init__(self, serial: str, recording: Path | None = None) -> None:
        """With `recording`, that file of this camera plays in a loop."""
        rs, self._cv2 = _library(), opencv("A RealSense camera")
        self.pipeline = rs.pipeline()
        try:
            profile = self.pipeline.start(_configuration(serial, recording))
        except RuntimeError as error:
            raise Fault(f"librealsense says of {recording or serial}: {error}.") from error
        device = profile.get_device()
        if (found := device.get_info(rs.camera_info.serial_number)) != serial:
            self.close()
            raise Fault(f"{recording} is a recording of the camera {found}, not of {serial}.")
        colour, depth = (profile.get_stream(kind) for kind in (rs.stream.color, rs.stream.depth))
        lens = colour.as_video_stream_profile().get_intrinsics()
        self._intrinsics, self._undistortion = _pinhole(lens), _undistortion(lens)
        self._depth_intrinsics = _pinhole(depth.as_video_stream_profile().get_intrinsics())
        # librealsense stores a rotation column by column.
        extrinsics = colour.get_extrinsics_to(depth)
        rotation = vector(extrinsics.rotation).reshape(3, 3).T
        self._lens_offset = Pose(vector(extrinsics.translation), rotation)
        self._metres = np.float32(device.first_depth_sensor().get_depth_scale())
        self._unsettled = SETTLING_FRAMES if recording is None else 0
        self._numbers = (-1, -1)

    def grab(self) -> Exposure | None:
        arrived, frames = self.pipeline.try_wait_for_frames(_GRAB_TIMEOUT_MS)
        if not arrived:
            return None
        # When one sensor stalls, the pipeline pairs its last frame with the other's new ones.
        colour, depth = frames.get_color_frame(), frames.get_depth_frame()
        if not colour or not depth:
            return None
        if colour.frame_number == self._numbers[0] or depth.frame_number == self._numbers[1]:
            return None
        self._numbers = colour.frame_number, depth.frame_number
        if self._unsettled:
            self._unsettled -= 1
            return None
        return functools.partial(self._decode, frames)

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):
            self.pipeline.stop()

    def _decode(self, frames: Any) -> Picture:
        cv2 = self._cv2
        bent = np.asarray(frames.get_color_frame().get_data())
        rgb = cv2.remap(
            bent, *self._undistortion, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        # `rs.align` is of no use here: its plain code follows a D400's colour distortion, and its
        # SSE and NEON code do not. It also keeps distances along the depth camera's axis.
        depth = register_depth(
            np.asarray(frames.get_depth_frame().get_data()) * self._metres,
            self._depth_intrinsics,
            self._lens_offset.inverse,
            self._intrinsics,
            rgb.shape[:2],
        )
        return Picture(rgb, depth, self._intrinsics, self._lens_offset)


def _library() -> Any:
    try:
        import pyrealsense2
    except ModuleNotFoundError:
        raise missing_extra("hardware", "A RealSense camera") from None
    except ImportError as error:
        raise Fault(f"pyrealsense2 does not load ({error}). Install libusb-1.0-0.") from error
    return pyrealsense2


def _configuration(serial: str, recording: Path | None) -> Any:
    rs = _library()
    configuration, size = rs.config(), (COLS, ROWS)
    if recording is not None:
        configuration.enable_device_from_file(str(recording), repeat_playback=True)
        configuration.enable_stream(rs.stream.color, format=rs.format.rgb8, framerate=0)
        configuration.enable_stream(rs.stream.depth, format=rs.format.z16, framerate=0)
        return configuration
    attached = [each.get_info(rs.camera_info.serial_number) for each in rs.context().devices]
    if serial not in attached:
        raise Fault(
            f"No RealSense has the serial {serial}. Attached: {', '.join(attached) or 'none'}."
        )
    configuration.enable_device(serial)
    configuration.enable_stream(rs.stream.color, *size, rs.format.rgb8, FPS)
    configuration.enable_stream(rs.stream.depth, *size, rs.format.z16, FPS)
    return configuration


def _pinhole(lens: Any) -> Array:
    return vector([[lens.fx, 0, lens.ppx], [0, lens.fy, lens.ppy], [0, 0, 1]])


def _undistortion(lens: Any) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For each pixel of a pinhole camera, its column and row in this lens."""
    project = _library().rs2_project_point_to_pixel
    rows, cols = (np.linspace(0, size - 1, _LENS_SAMPLES) for size in (lens.height, lens.width))
    xs, ys = (cols - lens.ppx) / lens.fx, (rows - lens.ppy) / lens.fy
    bent = vector([[project(lens, [x, y, 1.0]) for x in xs] for y in ys])

    def everywhere(samples: Array) -> NDArray[np.float32]:
        spline = RectBivariateSpline(rows, cols, samples)
        values = spline(np.arange(float(lens.height)), np.arange(float(lens.width)))
        return np.asarray(values, np.float32)

    return everywhere(bent[..., 0]), everywhere(bent[..., 1])
