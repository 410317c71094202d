"""The launch files of MoveIt Calibration."""

import numpy as np
import pytest

from robots._shared.calibration.formats import read_calibrations
from robots._shared.calibration.mounts import mount
from robots._shared.cell.robot_file import RobotFile
from rpent.errors import BadInput

NUMBERS = "1.1 0.3 0.7   0.5 0.5 -0.5 -0.5"
FRAMES = "panda_link0 camera_color_optical_frame"
FLAGS = "--frame-id panda_link0 --child-frame-id camera_color_optical_frame --x 1.1 --y 0.3 --z 0.7"
QUATERNION = "--qx 0.5 --qy 0.5 --qz -0.5 --qw -0.5"
FACING_THE_ROBOT = np.array([[0, 0, -1, 1.1], [1, 0, 0, 0.3], [0, -1, 0, 0.7], [0, 0, 0, 1]])


def ros1(args=f"{NUMBERS} {FRAMES}", name="camera_link_broadcaster"):
    return f"""<launch>
  <!-- xyz="9 9 9" rpy="1 2 3" -->
  <node pkg="tf2_ros" type="static_transform_publisher" name="{name}"
      args="{args}" />
</launch>
"""


def ros2(args):
    return f'<launch><node pkg="tf2_ros" exec="static_transform_publisher" args="{args}"/></launch>'


def python(words):
    return f"""raise SystemExit("A launch file must not be run.")
Node(package="tf2_ros", executable="static_transform_publisher", arguments={words})
"""


def read(folder, name, text):
    (folder / name).write_text(text)
    [calibration] = read_calibrations(folder / name)
    return calibration


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pose.launch", ros1()),
        ("pose.launch", '\n<?xml version="1.0"?>\n' + ros1(f"{NUMBERS} {FRAMES} 100")),
        ("pose.launch", ros1(f"1.1 0.3 0.7 1.5707963 0 -1.5707963 {FRAMES}", name="typed")),
        ("pose.launch.xml", ros2(f"{FLAGS}\n  {QUATERNION}")),
        ("pose.launch.xml", ros2(f"{FLAGS} --roll -1.5707963 --pitch 0 --yaw 1.5707963")),
        ("pose.launch.py", python(f"{FLAGS} {QUATERNION}".split())),
    ],
    ids=["MoveIt", "period", "angles", "ROS 2", "ROS 2 angles", "Python"],
)
def test_every_form_gives_the_same_fixed_camera(tmp_path, name, text):
    placed = mount(RobotFile.read(None), "d455", read(tmp_path, name, text))
    assert placed.cam2world({}) == pytest.approx(FACING_THE_ROBOT, abs=1e-6)


@pytest.mark.parametrize(("link", "z"), [("panda_link7", 0.15), ("panda_link8", 0.043)])
def test_a_camera_on_a_hand_is_told_by_its_parent_frame(tmp_path, link, z):
    text = ros1(f"0.04 -0.04 {z} 0 0 0 1 {link} wrist_color_optical_frame")
    placed = mount(RobotFile.read(None), "left_wrist", read(tmp_path, "wrist.launch", text))
    assert placed.arm == "left"
    assert placed.pose.position == pytest.approx([0.0566, 0, -0.0604], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.launch", ros1(f"1.1 0.3 0.7 1.57 0 -1.57 {FRAMES}"), "three angles.*quaternion"),
        ("a.launch", ros1(f"{NUMBERS} panda_link6 camera"), "in the frame panda_link6"),
        ("a.launch", ros1(f"{NUMBERS} camera_link panda_link0"), "in the frame camera_link"),
        ("a.launch", ros1().replace("1.1", "1,1"), "x should be a number, not '1,1'"),
        ("a.launch", ros1().replace("1.1", "1100"), "1100 m from the base"),
        ("a.launch", ros1("$(arg pose) a b"), r"must be x y z qx .* They are: \$\(arg pose\)"),
        ("a.launch", ros1().replace("</launch>", ""), "not a valid launch file.*line"),
        ("a.launch", f"<launch>{ros1()}{ros1()}</launch>", "starts 2"),
        ("a.xml", ros2(FLAGS), "must be x y z qx"),
        ("a.py", python("arguments"), "must be x y z qx"),
        ("a.py", "Node(", "not a valid launch file"),
        ("a.py", "", "starts 0"),
    ],
)
def test_a_mistake_is_named(tmp_path, name, text, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, name, text)
