"""The robot as an evaluator gets it: on a plant that is not its own."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robots import arx_x5
from robots.arx_x5.embodiment import HIGH, LOW, MAX_JOINT_STEP, joint_path
from rpent.errors import BadInput, Fault
from rpent.geometry.pose import Pose, from_yaw_pitch
from rpent.plant import Posture
from rpent.robot import Setpoint
from tests.support.processes import ROOT, environment


class Obedient:
    """Joints that are at once where they were told to be."""

    def __init__(self, joints=(0,) * 6, size=(480, 640)):
        self.now = dict.fromkeys(arx_x5.ARMS, Posture(np.array(joints, float), 1.0))
        self.size, self.sent = size, []

    def instruction(self):
        return "Wave."

    def read(self):
        return self.now

    def drive(self, targets):
        self.sent.append(targets)
        self.now = targets

    def pictures(self, cameras):
        return {name: np.zeros((*self.size, 3), np.uint8) for name in cameras}


on_plant = arx_x5.get_env_spec().on_plant


def link6(joints, x):
    """The published chain, multiplied out with no MuJoCo."""
    origins = [(0, 0, 0.0605), (0.02, 0, 0.04), (-0.264, 0, 0), (0.245, 0, -0.056)]
    origins += [(0.06775, 0.0005, -0.0865), (0.02895, 0, 0.0865)]
    place, turn = np.array([x, -0.45, 0.765]), Rotation.from_euler("z", np.pi / 2)
    for origin, roll, axis, angle in zip(
        origins, [0, 0, 1, 0, 0, -1], "zyyyzx", joints, strict=True
    ):
        place = place + turn.apply(origin)
        turn = turn * Rotation.from_euler("x", roll * np.pi) * Rotation.from_euler(axis, angle)
    return place, turn


@pytest.mark.parametrize("seed", range(3))
def test_the_hand_and_its_camera_are_where_the_published_offsets_put_them(seed):
    joints = np.random.default_rng(seed).uniform(LOW, HIGH)
    robot = on_plant(Obedient(joints))
    for arm, x in (("left", -0.3), ("right", 0.3)):
        place, turn = link6(joints, x)
        hand, frame = robot.state().arms[arm].pose, robot.capture([f"{arm}_wrist"])[f"{arm}_wrist"]
        assert hand.position == pytest.approx(place + turn.apply([0.15, 0, 0]))
        assert hand.rotation[:, 2] == pytest.approx(turn.apply([1, 0, 0]))
        assert frame.origin == pytest.approx(place + turn.apply([0.08484, 0, 0.05094]))
        below_the_axis = np.arctan2(0.05094, 0.15 - 0.08484) - np.pi / 6
        row = 239.5 + 397.04 * np.tan(below_the_axis)
        assert frame.project(hand.position)[0] == pytest.approx([row, 319.5])


def test_the_head_camera_looks_30_degrees_ahead_of_straight_down():
    head = on_plant(Obedient()).capture(["head"])["head"]
    middle = np.array([0, -0.41 + 0.543 * np.tan(np.pi / 6), 0.765])
    assert head.project(middle)[0] == pytest.approx([239.5, 319.5])
    right = head.project(middle + np.array([0.1, 0, 0]))[0]
    assert right == pytest.approx([239.5, 319.5 + 288.13 * 0.1 * np.cos(np.pi / 6) / 0.543])
    assert head.depth is None


def test_setpoints_are_reached_and_the_other_arm_holds():
    robot = on_plant(plant := Obedient())
    for x, y, yaw in [(0.3, -0.1, -1.5), (0.0, -0.3, 0.0), (0.45, -0.2, -3.0)]:
        goal = Pose(np.array([x, y, 0.79]), from_yaw_pitch(yaw))
        for _ in range(45):
            hand = robot.tick({"right": Setpoint(goal, 0.022)}).arms["right"]
        assert hand.pose.position == pytest.approx(goal.position, abs=5e-4)
        assert hand.pose.rotation == pytest.approx(goal.rotation, abs=0.01)
    assert plant.now["right"].grip == pytest.approx(0.25) and hand.opening == pytest.approx(0.022)
    assert all(not sent["left"].joints.any() and sent["left"].grip == 1 for sent in plant.sent)


def test_whatever_is_asked_the_plant_gets_small_finite_steps_within_the_limits():
    random, plant = np.random.default_rng(0), Obedient([0, -1e-4, -1e-4, 0, 0, 0])
    robot = on_plant(plant)
    for _ in range(4):
        wild = Pose(random.uniform(-3, 3, 3), Rotation.random(rng=random).as_matrix())
        action = random.uniform(-20, 20, 14)
        for _ in range(15):
            robot.tick({"left": Setpoint(wild, 5.0), "right": Setpoint(wild, -1.0)})
        for _ in range(25):
            robot.act(action)
    for bad in (np.full(14, np.nan), np.zeros(7)):
        with pytest.raises(BadInput, match="14 finite numbers"):
            robot.act(bad)
    with pytest.raises(BadInput, match="not finite"):
        robot.tick({"left": Setpoint(wild.moved([np.inf, 0, 0]))})
    for arm in arx_x5.ARMS:
        joints = np.array([sent[arm].joints for sent in plant.sent])
        assert len(joints) == 160 and ((joints >= LOW) & (joints <= HIGH)).all()
        assert np.abs(np.diff(joints, axis=0)).max() <= MAX_JOINT_STEP + 1e-9
        assert all(0 <= sent[arm].grip <= 1 for sent in plant.sent)


def test_a_joint_path_starts_and_ends_gently():
    path = joint_path(HIGH, LOW)
    steps = np.abs(np.diff([HIGH, *path], axis=0)).max(axis=1)
    assert path[-1] == pytest.approx(LOW) and steps.max() < MAX_JOINT_STEP
    assert max(steps[0], steps[-1]) < steps.max() / 10


def test_a_plant_that_is_not_this_robot_is_a_fault():
    with pytest.raises(Fault, match="left arm reads joints"):
        on_plant(Obedient([0] * 7))
    with pytest.raises(Fault, match=r"head image is \(240, 320, 3\)"):
        on_plant(Obedient(size=(240, 320))).capture(["head"])


def test_it_needs_no_graphics():
    script = """
import os, sys
from tests.robots.arx_x5.test_on_a_plant import Obedient, on_plant
assert on_plant(Obedient()).info().task_language == "Wave." and os.environ["MUJOCO_GL"] == "egl"
assert not {"OpenGL", "glfw", "robots.arx_x5.twin"} & set(sys.modules)
"""
    variables = environment(MUJOCO_GL="egl")
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=variables, check=True)
