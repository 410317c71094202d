"""The printed board and the hand-eye solver, with no robot."""

import re

import numpy as np
import pytest

from robots._shared.calibration.board import Board, Detection, page
from robots._shared.calibration.hand_eye import HandEye, View, project, rms, solve
from robots._shared.calibration.poses import TRAVEL_M, WIDE_POSES, wide_poses
from rpent.errors import Refused
from rpent.geometry.camera import Frame, pinhole
from rpent.geometry.pose import DOWN, Pose, turned
from rpent_apps.cli import main

LENS, BOARD = pinhole(480, 640, 1.0), Board()
FRAME = Frame(np.zeros((480, 640, 3), np.uint8), None, LENS, np.eye(4))
START = Pose(np.array([0.5, 0, 0.3]), DOWN)
FIXED = HandEye(False, START.moved([0.2, 0, 0.6]), Pose(np.array([0.2, 0, 0]), np.eye(3)))
WRIST = HandEye(True, Pose(np.array([0.06, 0, -0.07]), np.eye(3)), START.moved([0.06, 0, -0.3]))


def view(truth, hand, reported=None):
    pose = truth.board_in_camera(hand)
    pixels = project(pose.to_world(BOARD.corners), LENS)
    return View(reported or hand, Detection(BOARD.corners, pixels, LENS, pose))


def hands(truth, table_z=0.0):
    return [choices[0] for choices in wide_poses(START, truth, BOARD, FRAME, table_z) if choices]


def test_the_printed_squares_are_35_mm(tmp_path, capsys):
    assert main(["calibration", "board", str(tmp_path / "board.pdf")]) == 0
    points = re.search(rb"MediaBox \[ 0 0 (\S+)", (tmp_path / "board.pdf").read_bytes())[1]
    seen = BOARD.detect(Frame(np.dstack([page()] * 3), None, pinhole(2100, 2790, 1), np.eye(4)))
    millimetres = np.ptp(seen.pixels, axis=0) * float(points) / 72 * 25.4 / page().shape[1]
    assert millimetres == pytest.approx([5 * 35, 3 * 35], abs=0.05)
    (tmp_path / "thesis.pdf").write_text("mine")
    assert main(["calibration", "board", str(tmp_path / "thesis.pdf")]) == 2
    assert (tmp_path / "thesis.pdf").read_text() == "mine"


@pytest.mark.parametrize("truth", [FIXED, WRIST], ids=["fixed", "wrist"])
def test_an_arm_that_misreports_its_pose_shows_in_the_error(truth):
    random, views = np.random.default_rng(0), []
    for hand in hands(truth):
        rotation = turned(hand.rotation, random.normal(0, 0.001, 3))
        views.append(view(truth, hand, Pose(random.normal(hand.position, 0.0005), rotation)))
    found = solve(views, truth.on_hand)
    distance, angle = found.camera.apart_from(truth.camera)
    assert len(views) == WIDE_POSES and distance < 0.003 and angle < np.radians(0.5)
    assert 0.0005 < rms([found.error_m(each) for each in views]) < 0.0015
    assert solve(views, truth.on_hand, free_scale=True).scale == pytest.approx(1, abs=0.01)


def test_turns_about_one_axis_are_refused():
    poses = [Pose(START.position, turned(DOWN, [0, 0, step / 10])) for step in range(8)]
    with pytest.raises(Refused, match="about two axes"):
        solve([view(WRIST, hand) for hand in poses], on_hand=True)


def test_a_carried_board_stays_near_its_start_and_over_the_table():
    def corners(table_z):
        return np.array(
            [h.carrying(FIXED.board).to_world(BOARD.outline) for h in hands(FIXED, table_z)]
        )

    travel = corners(0.0) - START.carrying(FIXED.board).to_world(BOARD.outline)
    assert 0.1 < np.linalg.norm(travel, axis=2).max() <= TRAVEL_M
    assert corners(0.0)[..., 2].min() < 0.2 < 0.23 <= corners(0.2)[..., 2].min()
