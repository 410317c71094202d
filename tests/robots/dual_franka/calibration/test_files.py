"""Calibration files, and which camera each is for. Nothing here starts a robot."""

import json

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from robots._shared.calibration.formats import read_calibrations
from robots._shared.calibration.mounts import read_mounts
from robots._shared.cell.robot_file import EXAMPLE
from rpent.errors import BadInput
from rpent.geometry.pose import DOWN, Pose

BUNDLE = EXAMPLE.with_name("example_calibration.json")
TEXT = BUNDLE.read_text()
BASE, D455 = (entry["transformation"] for entry in json.loads(TEXT).values())
WRIST = {"x": 0.06, "y": 0, "z": 0.03, "qx": 0, "qy": 0, "qz": 0, "qw": 1}


def matrix(values):
    whole = np.eye(4)
    whole[:3, :3] = Rotation.from_quat([values[f"q{axis}"] for axis in "xyzw"]).as_matrix()
    whole[:3, 3] = [values[axis] for axis in "xyz"]
    return whole


def handeye1(values, **parameters):
    usual = {"eye_on_hand": False, "robot_base_frame": "fr3_link0", "move_group": "manipulator"}
    return yaml.dump({"parameters": usual | parameters, "transformation": values})


def handeye2(values, **parameters):
    translation = {axis: values[axis] for axis in "xyz"}
    transform = {"translation": translation, "rotation": {a: values[f"q{a}"] for a in "xyzw"}}
    usual = {"name": "cell", "calibration_type": "eye_on_base"}
    return yaml.dump({"parameters": usual | parameters, "transform": transform})


def saved(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def robot_file(tmp_path, **files):
    content = yaml.safe_load(EXAMPLE.read_text())
    content["perception"]["calibration"] = files
    return saved(tmp_path / "cell.yaml", yaml.dump(content))


def assert_is_the_example(mounts):
    assert np.allclose(mounts["base"].cam2world({}), matrix(BASE))
    assert np.allclose(mounts["d455"].cam2world({}), matrix(D455))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8"),
        (TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (TEXT.replace("  ", "\t"), "utf-16"),
        (json.dumps(json.loads(TEXT), separators=(",", ":")), "utf-8"),
        ("// From Monday\n" + TEXT.replace("-0.199815\n", "-0.199815,\n"), "utf-8"),
        (TEXT.replace("0.85", '"0.85"').replace("1.055", "1055e-3"), "utf-8"),
        (yaml.dump(json.loads(TEXT)), "utf-8"),
        (f"```json\n{TEXT}```\n", "utf-8"),
    ],
    ids=["clean", "windows", "tabs", "one line", "comment", "numbers", "as yaml", "pasted"],
)
def test_rpents_json_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert_is_the_example(read_mounts(None, saved(tmp_path / "标定 1.json", text, encoding)))


def test_a_folder_of_easy_handeye_files_is_told_apart_by_its_names(tmp_path):
    saved(tmp_path / "third_to_right_base_eye_on_base.yaml", handeye1(BASE))
    saved(tmp_path / "a.calib", handeye2(D455, tracking_base_frame="d455_color_optical_frame"))
    assert_is_the_example(read_mounts(None, tmp_path))
    saved(tmp_path / "d455_old.yaml", handeye1(D455))
    with pytest.raises(BadInput, match=r"d455 camera has two: .*a\.calib and .*d455_old\.yaml"):
        read_mounts(None, tmp_path)


def test_the_robot_file_names_the_files_and_the_flag_overrides_it(tmp_path):
    saved(tmp_path / "one.yaml", handeye1(BASE))
    unnamed = saved(tmp_path / "two.calib", handeye2(D455))
    cell = robot_file(tmp_path, base_camera="one.yaml", d455_camera="two.calib")
    assert_is_the_example(read_mounts(cell, None))
    newer = saved(tmp_path / "d455.yaml", handeye1(D455 | {"z": 1.0}))
    mounts = read_mounts(cell, newer)
    assert [mounts[camera].pose.position[2] for camera in ("base", "d455")] == [0.85, 1.0]
    with pytest.raises(BadInput, match=r"does not say which camera.*perception\.calibration"):
        read_mounts(None, unnamed)
    with pytest.raises(BadInput, match="base camera has no calibration"):
        read_mounts(None, newer)


def test_the_default_path_is_rpents(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(BadInput, match=r"none at .*\.ros/easy_handeye.* Give --calibration-path"):
        read_mounts(None, None)
    (folder := tmp_path / ".ros" / "easy_handeye").mkdir(parents=True)
    saved(folder / "hand_eye_calibration.json", TEXT)
    assert_is_the_example(read_mounts(None, None))


def test_a_camera_calibrated_against_the_left_base_is_moved_into_the_world(tmp_path):
    from_left = D455 | {"x": D455["x"] - 0.01, "y": D455["y"] - 0.69}
    saved(tmp_path / "d455.yaml", handeye1(from_left, robot_base_frame="left_fr3_link0"))
    saved(tmp_path / "base_camera.yaml", handeye1(BASE))
    assert_is_the_example(read_mounts(None, tmp_path))


@pytest.mark.parametrize(
    ("effector", "expected"),
    [
        ("left_ee", [0.56, 0, 0.27]),
        ("fr3_hand", [0.56, 0, 0.3734]),
        ("fr3_link8", [0.5424, -0.0424, 0.3734]),
        ("panda_link7", [0.5424, -0.0424, 0.4804]),
        ("panda_link7_sc", [0.5, -0.06, 0.4804]),
        ("/panda_hand_sc", [0.56, 0, 0.3734]),
        *((name, [0.56, 0, 0.27]) for name in ("fr3_hand_tcp", "panda_EE", "panda_K", "ee_link")),
    ],
)
def test_a_wrist_camera_follows_its_hand(tmp_path, effector, expected):
    wrist = {"left_wrist": {"robot_effector_frame": effector, "transformation": WRIST}}
    older = json.loads(TEXT) | {"version": 1, "base_frames": {}, "wrist_cameras": wrist}
    mount = read_mounts(None, saved(tmp_path / "c.json", json.dumps(older)))["left_wrist"]
    hands = {"left": Pose(np.array([0.5, 0, 0.3]), DOWN)}
    assert mount.cam2world(hands)[:3, 3] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "effector",
    [
        "panda_link6",
        "fr3_link5_sc",
        "fr3_leftfinger",
        "robotiq_85_base_link",
        "mount_link",
        "tool0",
    ],
)
def test_a_wrist_camera_on_any_other_link_is_refused(tmp_path, effector):
    wrist = {"left_wrist": {"robot_effector_frame": effector, "transformation": WRIST}}
    path = saved(tmp_path / "c.json", json.dumps(json.loads(TEXT) | {"wrist_cameras": wrist}))
    with pytest.raises(BadInput, match=f"robot_effector_frame is {effector}"):
        read_mounts(None, path)


IDENTITY = dict.fromkeys(D455, 0) | {"qw": 1}


@pytest.mark.parametrize("write", [handeye1, handeye2])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (IDENTITY, "is the identity"),
        ({"qw": 0.5}, r"quaternion of transform\w* has length 1\.1"),
        ({"qx": 0, "qy": 0, "qz": 0, "qw": 0}, "has length 0"),
        ({"x": 1055, "y": 265, "z": 1050}, "1512 m from the base.*in metres"),
        ({"z": -1.05}, "under the table"),
        ({"qx": 0, "qy": 0, "qz": 0, "qw": 1}, "looking up"),
        ({"x": "1,055"}, r"\.x: should be a valid number.*'1,055'"),
        ({"y": float("nan")}, r"\.y: should be"),
        ({"qw": None}, "w: is missing"),
    ],
)
def test_what_cannot_be_right_is_refused_with_its_key(tmp_path, write, change, message):
    with pytest.raises(BadInput, match=rf"d455\.yaml, line \d+: .*{message}"):
        read_calibrations(saved(tmp_path / "d455.yaml", write(D455 | change)))


def test_an_effector_of_an_unusual_name_is_the_end_effector_with_a_warning(tmp_path, caplog):
    wrist = {"left_wrist": {"robot_effector_frame": "grasp_point", "transformation": WRIST}}
    path = saved(tmp_path / "c.json", json.dumps(json.loads(TEXT) | {"wrist_cameras": wrist}))
    assert read_mounts(None, path)["left_wrist"].pose.position == pytest.approx([0.06, 0, 0.03])
    assert "grasp_point is taken to be the end effector" in caplog.text


def test_easy_handeyes_first_keys_are_read(tmp_path):
    first = {"eye_on_hand": True, "tool_frame": "panda_link8", "optical_origin_frame": "left_cam"}
    saved(tmp_path / "a.yaml", yaml.dump(first | {"transformation": WRIST}))
    cell = robot_file(tmp_path, base_camera=str(BUNDLE), d455_camera=str(BUNDLE))
    mount = read_mounts(cell, tmp_path / "a.yaml")["left_wrist"]
    assert mount.by_flange and mount.pose.position[2] == pytest.approx(0.03 - 0.1034)


# Level and facing the robot, so that the camera's right is the base's +y.
BODY_AXES = D455 | {"qx": 0, "qy": 0, "qz": 1, "qw": 0}
OPTICAL_AXES = D455 | {"qx": 0.5, "qy": 0.5, "qz": -0.5, "qw": -0.5}


@pytest.mark.parametrize(
    ("name", "frame", "values", "right"),
    [
        ("d455", "camera_link", BODY_AXES, 0.059),
        ("d455", "d435i_link", BODY_AXES, -0.015),
        ("front_D415", "camera_depth_frame", BODY_AXES, -0.015),
        ("d455", "camera_infra1_optical_frame", OPTICAL_AXES, 0.059),
        ("front", "camera_color_frame", BODY_AXES, 0),
    ],
)
def test_a_realsenses_other_frames_become_its_colour_optical_frame(
    tmp_path, name, frame, values, right
):
    path = saved(tmp_path / f"{name}.calib", handeye2(values, tracking_base_frame=frame))
    [calibration] = read_calibrations(path)
    assert calibration.pose.matrix == pytest.approx(matrix(OPTICAL_AXES | {"y": 0.265 + right}))


def test_a_camera_link_of_an_unknown_model_is_named_as_the_cause(tmp_path):
    saved(tmp_path / "front.yaml", handeye1(BODY_AXES, tracking_base_frame="camera_link"))
    cell = robot_file(tmp_path, base_camera=str(BUNDLE), d455_camera="front.yaml")
    with pytest.raises(BadInput, match=r"tracking_base_frame is camera_link.*d435, d455"):
        read_mounts(cell, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"z": 1.05,', '"z": 105,', "line 14: d455_camera: transformation puts the camera 105 m"),
        ('"d455_camera"', '"base_camera"', "line 14: not valid JSON.*base_camera is given twice"),
        ('"d455_camera"', '"d435_camera"', "d435_camera is not one of d455_camera"),
        ('"transformation"', '"transformaton"', "line 2: base_camera: transformation is missing"),
        ("d455_color", "d455_infra2", "tracking_base_frame is d455_infra2_optical_frame"),
        ("000000000002", "311000000000", "serial_number is 311000000000.* is 000000000002"),
        ('"qz": -0.199815, "qw": -0.199815', '"qz": 0.199815, "qw": 0.199815', "look away"),
        ("  }\n}", "  }", "not valid JSON"),
        ("{", '{"format_version": 2,', "format_version"),
        (TEXT, "{}", "holds no calibration"),
        (TEXT, "", "expected keys with values"),
    ],
)
def test_a_mistake_in_rpents_json_is_named(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        read_mounts(None, saved(tmp_path / "c.json", TEXT.replace(old, new, 1)))


def test_a_calibration_on_a_hand_is_not_taken_for_a_fixed_camera(tmp_path):
    saved(tmp_path / "w.calib", handeye2(WRIST, calibration_type="eye_in_hand"))
    with pytest.raises(BadInput, match=r"d455 camera is fixed, and .* is for one on a hand"):
        read_mounts(robot_file(tmp_path, base_camera=str(BUNDLE), d455_camera="w.calib"), None)
