"""Makes a RealSense recording of a known scene, with librealsense's own recorder."""

import time
from dataclasses import dataclass

import numpy as np
import pytest

from tests.support.processes import wait_until

DEPTH_UNIT_M = 0.00025
DEPTH_TO_COLOUR_M = np.array([-0.059, 0.0, 0.0])
"""A D455's colour lens is this far from its depth origin, so alignment matters."""


def library():
    return pytest.importorskip("pyrealsense2", reason="it needs libusb-1.0-0", exc_type=ImportError)


@dataclass(frozen=True)
class Scene:
    """A red disc that faces the camera, in front of a grey wall, in the colour lens's frame."""

    disc: tuple = (0.1, 0.05, 0.7)
    radius: float = 0.04
    wall: float = 1.0

    def seen(self, rays, origin):
        """Where rays (H, W, 2) of unit depth from `origin` meet the disc."""
        on_plane = origin[:2] + rays * self.disc[2]
        return np.linalg.norm(on_plane - self.disc[:2], axis=-1) < self.radius


def record(path, serial, scene=Scene(), cols=160, rows=120, bend=0.0, rgb=None):
    """Two seconds at 10 Hz. `bend` is the colour lens's first radial coefficient.

    `rgb` replaces the scene's colour image.
    """
    rs = library()
    device = rs.software_device()
    device.register_info(rs.camera_info.serial_number, serial)
    depth_sensor, colour_sensor = device.add_sensor("Depth"), device.add_sensor("Color")
    depth_lens, colour_lens = _lens(cols, rows, 0.55, 0.0), _lens(cols, rows, 0.6, bend)
    depth = depth_sensor.add_video_stream(_stream(rs.stream.depth, rs.format.z16, 2, depth_lens))
    colour = colour_sensor.add_video_stream(
        _stream(rs.stream.color, rs.format.rgb8, 3, colour_lens)
    )
    depth_sensor.add_read_only_option(rs.option.depth_units, DEPTH_UNIT_M)
    shift = rs.extrinsics()
    shift.rotation, shift.translation = np.eye(3).ravel().tolist(), DEPTH_TO_COLOUR_M.tolist()
    depth.register_extrinsics_to(colour, shift)

    metres = np.where(scene.seen(_rays(depth_lens), DEPTH_TO_COLOUR_M), scene.disc[2], scene.wall)
    counts = np.rint(metres / DEPTH_UNIT_M).astype(np.uint16)
    on_disc = scene.seen(_rays(colour_lens), np.zeros(3))
    if rgb is None:
        rgb = np.where(on_disc[..., None], [220, 20, 20], [128, 128, 128]).astype(np.uint8)

    recorder = rs.recorder(str(path), device)
    for sensor, profile in zip(recorder.sensors, (depth, colour), strict=True):
        sensor.open(profile)
        sensor.start(lambda _: None)
    for number in range(1, 21):
        depth_sensor.on_video_frame(_frame(depth, counts, number))
        colour_sensor.on_video_frame(_frame(colour, rgb, number))
        time.sleep(0.1)
    for sensor in recorder.sensors:
        sensor.stop()
        sensor.close()
    return path


def freeze(camera, age_s, until_s):
    """Pause the recording that `camera` plays, until `age_s()` is past `until_s`.

    librealsense forgets a pause that comes just before it rewinds, so the pause is repeated.
    """
    playback = camera.pipeline.get_active_profile().get_device().as_playback()

    def frozen():
        playback.pause()
        return age_s() > until_s

    wait_until(frozen)


def _lens(cols, rows, focal_share, bend):
    rs = library()
    lens = rs.intrinsics()
    lens.width, lens.height, lens.ppx, lens.ppy = cols, rows, cols / 2 + 3, rows / 2 - 2
    lens.fx = lens.fy = focal_share * cols
    # These are the models that a D400 reports for its colour and its depth.
    model = rs.distortion.inverse_brown_conrady if bend else rs.distortion.brown_conrady
    lens.model, lens.coeffs = model, [bend, 0, 0, 0, 0]
    return lens


def _rays(lens):
    """Each pixel's direction, by undoing the radial model step by step."""
    cols, rows = np.meshgrid(np.arange(lens.width), np.arange(lens.height))
    bent = rays = np.stack([(cols - lens.ppx) / lens.fx, (rows - lens.ppy) / lens.fy], axis=-1)
    for _ in range(10):
        rays = bent / (1 + lens.coeffs[0] * (rays**2).sum(axis=-1, keepdims=True))
    return rays


def _stream(kind, pixel_format, size, lens):
    stream = library().video_stream()
    stream.type, stream.fmt, stream.bpp, stream.intrinsics = kind, pixel_format, size, lens
    stream.width, stream.height, stream.fps = lens.width, lens.height, 10
    stream.index, stream.uid = 0, int(kind)
    return stream


def _frame(profile, pixels, number):
    rs = library()
    frame = rs.software_video_frame()
    frame.pixels, frame.profile = pixels, profile.as_video_stream_profile()
    frame.stride, frame.bpp = pixels.strides[:2]
    frame.frame_number, frame.timestamp = number, 100.0 * number
    frame.domain, frame.depth_units = rs.timestamp_domain.hardware_clock, DEPTH_UNIT_M
    return frame
