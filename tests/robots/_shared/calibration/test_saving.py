"""Where a new calibration is saved, and what becomes of the file that was there."""

import json

import numpy as np
import pytest

from robots._shared.calibration.mounts import read_mounts
from robots._shared.calibration.roles import roles_of
from robots._shared.calibration.saving import Destination, path_a_run_reads, record_of
from robots._shared.cell.robot_file import EXAMPLE, RobotFile
from robots._shared.cell.single_arm_file import SingleArmFile
from rpent.errors import BadInput
from rpent.geometry.pose import DOWN, Pose

BUNDLE = EXAMPLE.with_name("example_calibration.json").read_text()
DUAL, SINGLE = roles_of(RobotFile.read(None)), roles_of(SingleArmFile.read(None))
ABOVE, ON_HAND = Pose(np.array([0.5, 0, 1.0]), DOWN), Pose(np.array([0.05, 0, 0]), np.eye(3))


def test_the_default_file_gains_a_camera_and_keeps_the_rest(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = path_a_run_reads(DUAL, "d455", None)
    for camera, arm in (("d455", "left"), ("base", "right")):
        record = record_of(camera, arm, ABOVE, on_hand=False)
        Destination(path, DUAL, camera, overwrite=False).save(record)
    places = {name: mount.pose.position.tolist() for name, mount in read_mounts(None, None).items()}
    assert places == {"d455": pytest.approx([0.51, 0.69, 1]), "base": [0.5, 0, 1]}


def test_a_calibration_is_replaced_only_when_asked_and_every_old_file_is_kept(tmp_path):
    old = record_of("left_wrist", "left", ON_HAND.moved([0.1, 0, 0]), on_hand=True)
    text = json.dumps(json.loads(BUNDLE) | {"note": "mine", "wrist_cameras": {"left_wrist": old}})
    (path := tmp_path / "c.json").write_text(text)
    with pytest.raises(BadInput, match=r"has the left_wrist camera.*--overwrite"):
        Destination(path, DUAL, "left_wrist", overwrite=False)
    record = record_of("left_wrist", "left", ON_HAND, on_hand=True)
    copies = [Destination(path, DUAL, "left_wrist", overwrite=True).save(record) for _ in "ab"]
    assert copies[0].read_text() == text and copies[1].read_text() == path.read_text()
    assert read_mounts(None, path)["left_wrist"].pose.position[0] == 0.05
    assert json.loads(path.read_text()).items() >= (json.loads(BUNDLE) | {"note": "mine"}).items()


def test_one_arms_files_are_those_that_its_robot_file_names(tmp_path):
    (cell := tmp_path / "cell.yaml").write_text(SingleArmFile.example.read_text())
    for camera, pose in (("external", ABOVE), ("wrist", ON_HAND)):
        record = record_of(camera, "franka", pose, on_hand=pose is ON_HAND)
        path = path_a_run_reads(SINGLE, camera, cell)
        Destination(path, SINGLE, camera, overwrite=False).save(record)
    mounts = read_mounts(cell, None, SingleArmFile)
    assert mounts["external"].cam2world({}) == pytest.approx(ABOVE.matrix)
    assert mounts["wrist"].cam2world({"franka": ABOVE})[:3, 3] == pytest.approx([0.55, 0, 1])


@pytest.mark.parametrize(
    ("name", "text", "roles", "message"),
    [
        ("c.yaml", BUNDLE, DUAL, "holds other cameras"),
        ("c.json", BUNDLE, SINGLE, "base_camera is not one of external, wrist"),
        ("c.json", BUNDLE[:50], DUAL, "not valid JSON"),
    ],
)
def test_a_file_that_cannot_take_it_is_left_alone(tmp_path, name, text, roles, message):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=message):
        Destination(path, roles, next(iter(roles.cameras)), overwrite=True)
    assert path.read_text() == text
