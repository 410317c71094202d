"""The real RealSense pipeline on recordings, and V4L2 as far as it goes with no device."""

import time

import cv2
import numpy as np
import pytest

from robots._shared.arms.kinematics import Kinematics
from robots._shared.calibration.mounts import Mount
from robots._shared.cameras import v4l2
from robots._shared.cameras.camera_set import CameraSet, open_stream
from robots._shared.cameras.realsense import RealSense
from robots._shared.cameras.stream import Stream
from robots._shared.cell.devices import CameraDevice, Cameras
from robots._shared.cell.robot_file import RobotFile
from robots._shared.drivers.rig import Reading
from robots._shared.safety.limits import Limits
from rpent.errors import BadInput, Fault
from rpent.geometry.pose import DOWN, Pose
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
    device, began = CameraDevice(serial="0123", type="realsense", recording=recording), time.time()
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


def test_an_uncalibrated_camera_gives_an_image_and_no_measures(recording, at_rest, tmp_path):
    device = CameraDevice(serial="0123", type="realsense", recording=recording)
    frame = captured(device, {}, at_rest)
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
