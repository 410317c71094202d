import numpy as np
import pytest

from rpent.geometry.camera import Frame, pinhole
from rpent.geometry.pose import DOWN, turned
from rpent.geometry.rays import crossing, meet_boxes, on_level, rays


def camera(eye, tilt):
    cam2world = np.eye(4)
    cam2world[:3, :3], cam2world[:3, 3] = turned(DOWN, tilt), eye
    return Frame(np.zeros((48, 64, 3), np.uint8), None, pinhole(48, 64, 1.2), cam2world)


ONE, OTHER = camera([0, -0.4, 1.3], [0.5, 0, 0]), camera([0.3, 0, 1.0], [0.1, 0.6, 0])
SPOT = np.array([0.07, -0.05, 0.8])


def test_a_pixel_and_a_height_give_back_the_point():
    assert on_level(ONE, ONE.project(SPOT)[0], 0.8) == pytest.approx(SPOT)
    assert np.isnan(on_level(ONE, [24, 32], 1.5)).all()


def test_two_views_give_back_the_point():
    sights = [part for f in (ONE, OTHER) for part in (f.origin, rays(f, f.project(SPOT)[0]))]
    point, gap = crossing(*sights)
    assert point == pytest.approx(SPOT) and gap == pytest.approx(0, abs=1e-9)


def test_rays_that_part_do_not_cross_behind_their_cameras():
    left, right = np.array([[-0.6, 0.8, 0], [0.6, 0.8, 0]])
    assert crossing(np.zeros(3), left, np.array([1.0, 0, 0]), right)[1] == pytest.approx(1)


def test_a_ray_meets_only_the_boxes_ahead_of_it():
    ahead = [2, 0, 0, 0.1, 1, 0.1, *turned(np.eye(3), [np.pi / 2, 0, 0]).flat]
    around = [0, 0, 0, 1, 1, 1, *np.eye(3).flat]
    ways = np.array([[1, 0, 0], [1, 0, 0.4], [1, 0.4, 0], [-1, 0, 0]])
    met = meet_boxes(np.zeros(3), ways, np.array([ahead, around]))
    assert met.tolist() == [True, True, False, False]
