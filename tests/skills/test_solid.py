"""Boxes that are drawn exactly, and found again from their outlines."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import Delaunay

from rpent.geometry.camera import Frame, pinhole
from rpent.geometry.pose import DOWN, turned
from skills.perception.colour.solid import Outline, fit_solid

SIDES, HEADING, CENTRE = [0.06, 0.035, 0.04], 0.4, [0.15, 0.2]


def camera(eye, tilt):
    cam2world = np.eye(4)
    cam2world[:3, :3], cam2world[:3, 3] = turned(DOWN, [tilt, 0, 0]), eye
    return Frame(np.zeros((480, 640, 3), np.uint8), None, pinhole(480, 640, 1.2), cam2world)


FAR, NEAR = camera([0, 0, 0.55], 0.5), camera([0.15, 0.26, 0.2], -0.5)


def silhouette(frame, bottom):
    corners = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0, 1)))) * SIDES
    corners = corners @ turned(np.eye(3), [0, 0, HEADING]).T + [*CENTRE, bottom]
    pixels = np.indices(frame.size).transpose(1, 2, 0)
    return Delaunay(frame.project(corners)[0]).find_simplex(pixels) >= 0


def test_one_view_measures_a_box_on_the_surface():
    solid = fit_solid([Outline(FAR, silhouette(FAR, 0))], 0.0)
    assert not solid.round and solid.heading == pytest.approx(HEADING, abs=0.1)
    assert solid.position == pytest.approx([*CENTRE, 0.04], abs=0.004)


@pytest.mark.parametrize("bottom", [0.0, 0.05])
@pytest.mark.parametrize(("degrees_off", "within"), [(0, 0.002), (10, 0.008)])
def test_a_second_view_tells_what_it_stands_on_even_if_badly_calibrated(
    bottom, degrees_off, within
):
    believed = camera(NEAR.origin, -0.5 + np.radians(degrees_off))
    outlines = [Outline(FAR, silhouette(FAR, bottom)), Outline(believed, silhouette(NEAR, bottom))]
    solid = fit_solid(outlines, 0.0, np.array([*CENTRE, 0.06]))
    assert solid.position == pytest.approx([*CENTRE, bottom + 0.04], abs=within)
    assert solid.bottom == pytest.approx(bottom, abs=within)
    assert solid.sides == pytest.approx(SIDES[:2], abs=within)


def test_what_the_robot_hides_is_not_taken_for_the_objects_edge():
    finger = np.array([[0.175, 0.23, 0.12, 0.02, 0.1, 0.002, *np.eye(3).flat]])
    edge = round(NEAR.project(np.array([0.1555, 0.23, 0.12]))[0][1])
    mask = silhouette(NEAR, 0)
    whole, mask[:, edge:] = mask.sum(), False
    assert mask.sum() < 0.9 * whole
    partial = Outline(replace(NEAR, body=finger), mask)
    solid = fit_solid([Outline(FAR, silhouette(FAR, 0)), partial], 0.0)
    assert partial.cut_share > 0 and solid.sides == pytest.approx(SIDES[:2], abs=0.003)
