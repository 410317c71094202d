"""The robot file of one arm, the flags, and the two models of arm. Nothing here starts a robot."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from robots import franka
from robots._shared.arms.franka_models import arm_model
from robots._shared.arms.kinematics import Kinematics
from robots._shared.cell.robot_file import EXAMPLE, RobotFile
from robots._shared.cell.single_arm_file import SingleArmFile
from robots._shared.drivers.identity import identify
from robots.dual_franka.options import DualFrankaOptions
from robots.franka.options import FrankaOptions
from rpent.errors import BadInput

# The keys of RPent's example, with other values.
AS_IN_RPENT = """
robot:
  ip: "192.0.2.7"
  end_effector: {type: franka, connection: "/dev/serial/by-id/unused"}
cameras:
  devices:
    wrist_1: {serial: "000000000011", type: realsense, main: true}
    third_person: {serial: "000000000012", type: realsense}
workspace:
  target_ee_pose: [0.6, 0.05, 0.08, 3.0, -0.05, -0.2]
  reset_ee_pose: [0.6, 0.05, 0.28, 3.0, -0.05, -0.2]
  ee_pose_limit_min: [0.1, -0.45, 0.04, 2.99, -0.06, -1.7]
  ee_pose_limit_max: [1.1, 0.55, 0.28, 3.01, -0.04, 1.3]
perception:
  calibration: {external: ~/front.yaml, wrist: ~/hand.yaml}
"""


def saved(folder, text=AS_IN_RPENT):
    (folder / "cell.yaml").write_text(text)
    return folder / "cell.yaml"


def test_rpents_keys_give_the_cameras_their_roles_and_the_arm_its_rest(tmp_path):
    file = SingleArmFile.read(saved(tmp_path))
    serials = [(role, device.serial) for role, device in file.cameras.devices().items()]
    assert serials == [("external", "000000000012"), ("wrist", "000000000011")]
    hand = Kinematics(file.bases(), file.rest()).pose("franka", file.rest()["franka"])
    reached = [*hand.position, *Rotation.from_matrix(hand.rotation).as_euler("xyz")]
    np.testing.assert_allclose(reached, file.workspace.reset_ee_pose, atol=0.001)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  ip:", "  model: fr4\n  ip:", r"line 3: robot\.model: should be 'fr3' or 'panda'"),
        ("wrist_1", "side", "side and third_person are fixed"),
        ("[1.1, 0.55, 0.28,", "[110, 55, 28,", "must be in metres"),
        ("{external:", "{outside:", "'external' or 'wrist'"),
        ("reset_ee_pose: [0.6,", "reset_ee_pose: [1.6,", r"cannot reach workspace\.reset_ee_pose"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        SingleArmFile.read(saved(tmp_path, AS_IN_RPENT.replace(old, new))).rest()


def test_a_file_for_the_other_robot_says_so():
    with pytest.raises(BadInput, match="for --robot dual_franka"):
        FrankaOptions(robot_config=EXAMPLE).check()
    with pytest.raises(BadInput, match="for --robot franka"):
        DualFrankaOptions(robot_config=SingleArmFile.example).check()


def test_what_cannot_drive_hardware_is_refused_by_its_own_key(tmp_path):
    with pytest.raises(BadInput, match=r"robot\.ip is 192\.0\.2\.10.*--backend twin"):
        FrankaOptions(robot_config=SingleArmFile.example).check()
    content = yaml.safe_load(AS_IN_RPENT)
    content["robot"] = {"ip": "127.0.0.2", "end_effector": {"type": "robotiq"}}
    with pytest.raises(BadInput, match=r"robot\.end_effector\.connection is missing"):
        FrankaOptions(robot_config=saved(tmp_path, yaml.dump(content))).check()
    with pytest.raises(BadInput, match="has no VLA"):
        FrankaOptions(vla_endpoint="127.0.0.1:1").models()


def test_each_arm_of_a_cell_has_its_own_models_ranges(tmp_path):
    text = EXAMPLE.read_text().replace("ip: 192.0.2.12", "ip: 192.0.2.12\n      model: panda")
    file = RobotFile.read(saved(tmp_path, text))
    arms = Kinematics(file.bases(), file.rest(), arm_model(file.models()))
    bent = np.array([0, -0.6, 0, -2.2, 0, 3.9, 0.785])
    for arm, end, reaches in (("left", 4.5169, True), ("right", 3.7525, False)):
        assert arms.ranges[arm][5, 1] == end and arms.arm_body(arm).limits[5, 1] < end
        assert (arms.solve(arm, arms.pose(arm, bent), bent)[5] > 3.76) == reaches


@pytest.mark.parametrize(
    ("urdf", "library", "model"),
    [
        ('<?xml version="1.0"?>\n<robot name="fr3v2">', "", "fr3"),
        ("<robot name='fer'>", "", "panda"),
        ("", "franky_control.libs/libfranka-0a1b2c3d.so.0.9.2", "panda"),
        ("", "franky_control.libs/libfranka-0a1b2c3d.so.0.13.3", "fr3"),
        ("", "franky/libfranky.so", None),
    ],
)
def test_an_arm_is_told_by_its_urdf_or_by_the_library_that_it_accepts(urdf, library, model):
    assert identify(urdf, [library]) == model


def test_a_new_arm_takes_at_most_300_lines():
    files = Path(franka.__file__).parent.rglob("*.py")
    assert sum(len(path.read_text().splitlines()) for path in files) <= 300
