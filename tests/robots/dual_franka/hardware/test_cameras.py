"""The real RealSense pipeline on recordings, and V4L2 as far as it goes with no device."""

import contextlib
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest

from robots._shared.arms.kinematics import Kinematics
from robots._shared.calibration.mounts import Mount
from robots._shared.cameras import realsense, v4l2
from robots._shared.cameras.camera_set import CameraSet, open_stream
from robots._shared.cameras.realsense import RealSense
from robots._shared.cameras.registration import register_depth
from robots._shared.cameras.stream import Stream
from robots._shared.cell.devices import CameraDevice, Cameras
from robots._shared.cell.robot_file import RobotFile
from robots._shared.drivers.rig import Reading
from robots._shared.safety.limits import Limits
from rpent.errors import BadInput, Fault
from rpent.geometry.camera import Frame, pinhole
from rpent.geometry.pose import DOWN, Pose, turned
from rpent.records.frames import load_frame, save_frame
from tests.support.realsense import Scene, freeze, library, record

# Near a corner, where the lens bends most.
SCENE = Scene(disc=(0.42, 0.28, 0.7))
ABOVE_TABLE = Mount(Pose(np.array([0.3, 0.4, 1.0]), DOWN))
FILE = RobotFile.read(None)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("camera") / "d455.db3"
    return record(path, "0123", SCENE, cols=640, rows=480, bend=-0.055)


@pytest.fixture(scope="module")
def at_rest():
    kinematics = Kinematics(FILE.bases(), FILE.rest())
    return {
        arm: Reading(kinematics.pose(arm, joints), joints, np.zeros(7), 0.08, np.zeros(3))
        for arm, joints in FILE.rest().items()
    }


def d455(recording):
    return CameraDevice(serial="0123", type="realsense", recording=recording)


def captured(device, mounts, readings):
    changes = {"cameras": Cameras(perception={"d455": device})}
    cameras = CameraSet(
        FILE.model_copy(update=changes | {"safety": Limits(max_camera_age_s=5)}), mounts
    )
    try:
        return cameras.capture(["d455"], readings)["d455"]
    finally:
        cameras.close()


def test_a_known_point_is_recovered_within_5_mm(recording, at_rest):
    device, began = d455(recording), time.time()
    frame = captured(device, {"d455": ABOVE_TABLE}, at_rest)
    pixel = tuple(np.argwhere(frame.rgb[..., 0] > 200).mean(axis=0).round().astype(int))
    error = np.linalg.norm(frame.points[pixel] - [0.3 + 0.42, 0.4 - 0.28, 1.0 - 0.7])
    print(f"The point is off by {1000 * error:.1f} mm.")
    assert error < 0.005
    assert frame.depth[240, 320] == pytest.approx(SCENE.wall, abs=0.001)
    assert began < frame.timestamp < time.time()
    wrists = np.array([each.pose.moved([0, 0, 0.08]).position for each in at_rest.values()])
    assert frame.on_robot(wrists).all()
    assert not frame.on_robot(wrists + np.array([0.2, 0, 0])).any()


def test_depth_and_colour_agree_where_the_lens_bends_most(recording, at_rest):
    frame = captured(d455(recording), {"d455": ABOVE_TABLE}, at_rest)
    true = (frame.intrinsics @ SCENE.disc / SCENE.disc[2])[1::-1]
    for disc in (frame.rgb[..., 0] > 174, frame.valid & (frame.depth < 0.8)):
        assert np.argwhere(disc).mean(axis=0) == pytest.approx(true, abs=0.3)
    assert frame.valid[100:300, 100:500].all()


def test_registered_depth_is_measured_along_the_colour_axis_and_has_no_cracks():
    narrow, wide = pinhole(480, 640, 0.74), pinhole(480, 640, 1.1)
    pose = Pose(np.array([0.015, 0, 0]), turned(np.eye(3), [0, 0.01, 0]))
    depth = register_depth(np.ones((480, 640), np.float32), wide, pose, narrow, (480, 640))
    points = Frame(np.zeros((480, 640, 3), np.uint8), depth, narrow, pose.inverse.matrix).points
    assert np.abs(points[..., 2] - 1).max() < 1e-4


def test_the_cameras_own_lens_offset_replaces_an_assumed_one(recording, at_rest):
    as_a_d435 = Pose(np.array([-0.015, 0, 0]), np.eye(3))
    mount = Mount(ABOVE_TABLE.pose.carrying(as_a_d435), lens_offset=as_a_d435)
    frame = captured(d455(recording), {"d455": mount}, at_rest)
    assert frame.origin == pytest.approx([0.3 + 0.059, 0.4, 1.0], abs=1e-6)


@pytest.mark.parametrize(("by_flange", "lower"), [(True, 0), (False, 0.07)])
def test_a_longer_gripper_moves_no_camera_that_is_placed_by_the_flange(
    recording, at_rest, by_flange, lower
):
    longer = {arm: replace(r, pose=r.pose.moved([0, 0, -0.07])) for arm, r in at_rest.items()}
    mount = Mount(Pose(np.array([0.05, 0, -0.06]), np.eye(3)), "left", by_flange)
    frame = captured(d455(recording), {"d455": mount}, longer)
    expected = at_rest["left"].pose.carrying(mount.pose).moved([0, 0, -lower])
    assert frame.cam2world == pytest.approx(expected.matrix)


def test_a_live_cameras_first_frames_are_dropped(recording, monkeypatch):
    played = realsense._configuration("0123", recording)
    monkeypatch.setattr(realsense, "_configuration", lambda *_: played)
    monkeypatch.setattr(realsense, "SETTLING_FRAMES", 5)
    with contextlib.closing(RealSense("0123")) as camera:
        exposure = next(filter(None, (camera.grab() for _ in range(100))))
        assert exposure.args[0].get_color_frame().frame_number > 5


def test_an_uncalibrated_camera_gives_an_image_and_no_measures(recording, at_rest, tmp_path):
    frame = captured(d455(recording), {}, at_rest)
    save_frame(tmp_path, 0, "d455", frame)
    loaded = load_frame(tmp_path, 0, "d455")
    assert loaded.size == (480, 640) and loaded.timestamp == frame.timestamp
    assert loaded.depth is None and np.isnan(loaded.cam2world).all()


def test_a_camera_that_freezes_grows_old_and_gives_no_frame(recording):
    camera = RealSense("0123", recording)
    stream = Stream("d455", lambda: camera)
    try:
        freeze(camera, lambda: stream.age_s, until_s=1)
        with pytest.raises(Fault, match="d455 camera sent no frame"):
            stream.next_picture(0.2)
    finally:
        stream.close()


@pytest.mark.parametrize(
    ("device", "error", "message"),
    [
        ({"type": "realsense", "serial": "none-such"}, Fault, "serial none-such. Attached: "),
        ({"type": "lumos", "serial": "none-such"}, Fault, "no /dev/v4l/by-id/none-such"),
        ({"type": "realsens", "serial": "1"}, BadInput, "Did you mean 'realsense'"),
    ],
)
def test_a_missing_camera_is_named(device, error, message):
    library()
    with pytest.raises(error, match=f"base camera.*{message}"):
        open_stream("base", CameraDevice(**device))


def test_another_cameras_recording_and_a_file_that_is_no_camera_are_refused(recording, tmp_path):
    with pytest.raises(Fault, match="of the camera 0123, not of 123"):
        RealSense("123", recording)
    (tmp_path / "notes").touch()
    with pytest.raises(Fault, match="is no capture device"):
        v4l2.V4l2(str(tmp_path / "notes"))


class ScriptedCapture(dict):
    """OpenCV's handle on a Lumos that sends a torn buffer, then an image with a red top half."""

    def __init__(self, *_):
        rgb = np.zeros((1280, 1280, 3), np.uint8)
        rgb[:640, :, 0] = 255
        whole = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420).reshape(1, -1)
        self.buffers = [whole[:, :1000], whole]

    set = dict.__setitem__
    isOpened = release = staticmethod(lambda: True)

    def read(self):
        return True, self.buffers.pop(0)


def test_a_lumos_buffer_becomes_an_rgb_image(tmp_path, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", ScriptedCapture)
    camera = v4l2.Lumos(str(tmp_path))
    assert camera.grab() is None
    rgb = camera.grab()().rgb
    assert rgb.shape == (640, 640, 3)
    np.testing.assert_allclose(rgb[[100, 500], 320], [[255, 0, 0], [0, 0, 0]], atol=3)
