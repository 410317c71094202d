"""What is refused before any device is opened, and the fit of a real arm's hand."""

import functools
import operator
from dataclasses import replace

import numpy as np
import pytest
import yaml

from robots._shared.arms.kinematics import Kinematics
from robots._shared.cell.robot_file import RobotFile
from robots._shared.drivers.rig import Reading
from robots._shared.safety.guard import apart
from robots.dual_franka.options import DualFrankaOptions
from rpent.errors import BadInput
from rpent.geometry.pose import Pose, turned
from tests.support.franky_cell import cell_file


def checked(folder, key=None, value=None):
    content = cell_file(folder, str(folder / "port"))
    if key:
        *sections, last = key.split(".")
        functools.reduce(operator.getitem, sections, content)[last] = value
    (folder / "cell.yaml").write_text(yaml.dump(content))
    DualFrankaOptions(robot_config=folder / "cell.yaml").check()
    return RobotFile.read(folder / "cell.yaml")


def test_paths_start_at_the_robot_file(tmp_path):
    file = checked(tmp_path)
    assert file.robot.arms.right.controller.token_file == tmp_path / "right.token"
    assert file.cameras.devices()["d455"].recording == tmp_path / "d455.db3"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("robot.arms.left.ip", "left-arm.invalid", "d455 camera has a recording"),
        ("robot.arms.right.gripper.connection", None, "right.gripper.connection is missing"),
        ("robot.arms.right.gripper.stroke_m", 85, "stroke_m: should be less"),
        ("robot.arms.right.controller.endpoint", "127.0.0.4", "endpoint: should be HOST:PORT"),
        ("robot.arms.right", {"ip": "127.0.0.2", "gripper": {"type": "franka"}}, "Both arms"),
        ("robot.control.dynamics", 25, "dynamics: should be less"),
        ("cameras.agent_observation.inline_cameras", ["base"], "gives no device. It gives: d455"),
        ("cameras.perception.d455.serial", "7", "serial_number is 000000000002"),
    ],
)
def test_a_file_that_must_not_drive_hardware_is_refused(tmp_path, key, value, message):
    with pytest.raises(BadInput, match=message):
        checked(tmp_path, key, value)


def test_a_backend_for_hardware_needs_a_robot_file():
    with pytest.raises(BadInput, match="--backend franky needs --robot-config"):
        DualFrankaOptions(backend="franky").check()


def test_a_longer_and_twisted_gripper_is_allowed_for():
    file = RobotFile.read(None)
    plain, fitted = (Kinematics(file.bases(), file.rest()) for _ in range(2))

    def tips(joints, longer=0.06):
        hand = plain.pose("left", joints)
        approach = hand.rotation[:, 2]
        return Pose(hand.position + longer * approach, turned(hand.rotation, 0.8 * approach))

    rest = file.rest()["left"]
    reading = Reading(tips(rest), rest, np.zeros(7), 0.08, np.zeros(3))
    fitted.fit_hand("left", reading)
    assert apart(fitted.pose("left", rest + 0.3), tips(rest + 0.3)).max() < 1e-6
    goal = tips(rest + 0.02)
    assert apart(tips(fitted.solve("left", goal, rest)), goal).max() < 0.001
    with pytest.raises(BadInput, match="In Desk, set it between the fingertips"):
        fitted.fit_hand("left", replace(reading, pose=tips(rest, longer=-0.1034)))
