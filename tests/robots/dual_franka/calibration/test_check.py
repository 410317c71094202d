"""`rpent calibration check`, alone and against the twin."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robots._shared.cell.robot_file import EXAMPLE, RobotFile
from rpent.rpc.access import SERVICE_TOKEN_VARIABLE
from rpent.rpc.remote_robot import RemoteRobot
from rpent_apps.cli import main

BUNDLE = EXAMPLE.with_name("example_calibration.json")
D455 = json.loads(BUNDLE.read_text())["d455_camera"]["transformation"]
POSITION = np.array([D455[axis] for axis in "xyz"])
TURN = Rotation.from_quat([D455[f"q{axis}"] for axis in "xyzw"])


@pytest.fixture
def check(capsys):
    def run(*words):
        status = main(["calibration", "check", *map(str, words)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def attached(twin_env, monkeypatch):
    twin_env.call("test.begin", 0, 0, True)
    monkeypatch.setenv(SERVICE_TOKEN_VARIABLE, twin_env._token)
    return ["--env-endpoint", twin_env.endpoint]


def d455_file(folder, shift=(0, 0, 0), turn=(0, 0, 0)):
    values = [*(POSITION + shift), *(Rotation.from_rotvec(turn) * TURN).as_quat()]
    path = folder / "c.json"
    pose = dict(zip(D455, values, strict=True))
    path.write_text(json.dumps({"d455_camera": {"transformation": pose}}))
    return path


def test_it_prints_each_position_and_both_frames(check):
    status, said = check(BUNDLE)
    assert status == 0
    assert "base_camera\n  position  x  0.1050  y  0.3450  z  0.8500 m" in said
    assert "d455_color_optical_frame in right_base" in said


def test_a_file_that_cannot_be_right_exits_with_2(check, tmp_path):
    status, said = check(d455_file(tmp_path, shift=999 * POSITION))
    assert status == 2 and "d455_camera: transformation puts the camera 1512 m" in said
    assert check(tmp_path / "none.json")[0] == 2


@pytest.mark.parametrize(
    ("shift", "turn", "status"),
    [
        ((0, 0, 0), (0, 0, 0), 0),
        ((0.013, -0.034, 0.025), (0, 0, 0), 1),
        ((0, 0, 0), (0, 0.02, 0.02), 1),
    ],
    ids=["right", "shifted", "turned"],
)
def test_the_error_is_how_far_the_file_moves_each_hand(
    check, attached, twin_env, tmp_path, shift, turn, status
):
    hands = RemoteRobot(twin_env).state().arms
    found, said = check(d455_file(tmp_path, shift, turn), *attached)
    assert found == status and ("Calibrate it again" in said) == bool(status)
    for arm, state in hands.items():
        flange = state.pose.to_world(np.array([0, 0, -0.1034])) - POSITION
        expected = 1000 * (Rotation.from_rotvec(turn).apply(flange) - flange + shift)
        line = re.search(rf"d455 +{arm} +(\S+) mm +x +(\S+) +y +(\S+) +z +(\S+)", said)
        size, *error = map(float, line.groups())
        assert error == pytest.approx(expected, abs=1)
        assert size == pytest.approx(np.linalg.norm(expected), abs=1)
    assert twin_env.call("test.drives") == []


def test_a_hand_that_is_far_off_or_out_of_view_confirms_nothing(check, attached, tmp_path):
    status, said = check(d455_file(tmp_path, shift=(0, 0, 0.15)), *attached)
    assert status == 1 and said.count("not found within 60 mm") == 2
    status, said = check(BUNDLE, *attached)
    assert status == 1 and "The base camera is not confirmed. Guide a hand" in said
    assert "d455 camera is not" not in said


@pytest.mark.slow
@pytest.mark.parametrize("franka_hand", [True, False])
def test_real_looking_arms_are_found_in_noisy_depth(twin_env, franka_hand):
    from robots._shared.calibration.hands import Arms

    twin_env.call("test.begin", 0, 0, True)
    frame, file = RemoteRobot(twin_env).capture(["d455"])["d455"], RobotFile.read(None)
    arms = Arms(file.bases(), file.rest(), detailed=True)
    rows, cols = np.mgrid[:160, : frame.size[1]]
    rays = np.stack([cols, rows, np.ones_like(rows)], -1) @ np.linalg.inv(frame.intrinsics).T
    lengths = np.linalg.norm(rays, axis=-1, keepdims=True)
    directions = (rays / lengths).reshape(-1, 3) @ frame.cam2world[:3, :3].T
    bodies, ranges = arms._cast(frame.origin.copy(), directions)
    ranges += np.random.default_rng(0).normal(0, 0.003, len(ranges))
    depth = np.zeros(frame.size, np.float32)
    depth[:160] = np.where(bodies < 0, 0, ranges).reshape(rows.shape) / lengths[..., 0]
    wrong = frame.cam2world.copy()
    wrong[:3, 3] += (shift := np.array([0.013, -0.034, 0.025]))
    for arm in file.bases():
        sighting = arms.sight(replace(frame, depth=depth, cam2world=wrong), arm, franka_hand)
        assert np.linalg.norm(sighting.error - shift) < 0.005
