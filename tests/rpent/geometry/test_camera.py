import math

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose
from pytest import approx

from rpent.geometry.camera import Frame, pinhole
from tests.support.geometry import generators, numbers, rotations, vectors

ROWS, COLS = 6, 9


def frame_of(depth, fov=1.0, position=(0, 0, 0), rotation=None, **more):
    cam2world = np.eye(4)
    cam2world[:3, :3], cam2world[:3, 3] = np.eye(3) if rotation is None else rotation, position
    rgb = np.zeros((ROWS, COLS, 3), np.uint8)
    return Frame(rgb, depth, pinhole(ROWS, COLS, fov), cam2world, **more)


@given(generators, numbers(0.3, 2), vectors, rotations)
def test_each_pixel_lands_where_trigonometry_says(random, fov, position, rotation):
    depth = random.uniform(0.1, 3, (ROWS, COLS)).astype(np.float32)
    frame = frame_of(depth, fov, position, rotation)
    pitch = 2 * math.tan(fov / 2) / ROWS
    for row, col in np.ndindex(ROWS, COLS):
        ray = np.array([(col + 0.5 - COLS / 2) * pitch, (row + 0.5 - ROWS / 2) * pitch, 1])
        point = position + rotation @ ray * depth[row, col]
        assert np.abs(frame.points[row, col] - point).max() < 1e-6
    pixels, depths = frame.project(frame.points)
    assert_allclose(pixels, np.moveaxis(np.indices((ROWS, COLS)), 0, -1), atol=1e-6)
    assert depths == approx(depth)


def test_unknown_depth_is_not_valid():
    depth = np.ones((ROWS, COLS), np.float32)
    depth[0, :4] = 0, np.nan, np.inf, -1
    frame = frame_of(depth)
    assert frame.valid.sum() == ROWS * COLS - 4
    assert np.isfinite(frame.points).all()
    assert not frame_of(None).valid.any()


@given(generators, vectors, rotations)
def test_points_inside_a_link_box_are_on_the_robot(random, centre, rotation):
    halves = random.uniform(0.01, 0.3, 3)
    shares = random.uniform(-1.5, 1.5, (200, 3))
    frame = frame_of(None, body=np.array([[*centre, *halves, *rotation.ravel()]]))
    points = np.array([centre + rotation @ (share * halves) for share in shares])
    assert (frame.on_robot(points) == (np.abs(shares) < 1).all(axis=1)).all()
