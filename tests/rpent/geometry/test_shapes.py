import math

import numpy as np
from hypothesis import given
from pytest import approx
from scipy.sparse.csgraph import connected_components

from rpent.geometry.clusters import clusters, covered_area
from rpent.geometry.fits import fit_circle, fit_level, fit_rectangle
from tests.support.geometry import angles, generators, numbers, vectors


@given(vectors, numbers(0.01, 0.3), angles, numbers(1, math.tau))
def test_a_circle_is_found_from_an_arc(centre, radius, start, span):
    around = np.linspace(start, start + span, 30)
    found, size = fit_circle(centre[:2] + radius * np.c_[np.cos(around), np.sin(around)])
    assert [*found, size] == approx([*centre[:2], radius], abs=1e-8)


@given(generators, vectors)
def test_a_plane_is_found_under_noise(random, plane):
    xy = random.uniform(-1, 1, (500, 2))
    z = xy @ plane[:2] + plane[2] + random.normal(0, 0.001, 500)
    assert fit_level(np.c_[xy, z]) == approx(plane, abs=0.001)


@given(vectors, numbers(0.06, 0.2), numbers(0.02, 0.05), angles)
def test_a_rectangle_is_found_to_the_step_of_its_headings(centre, long, short, heading):
    corners = np.array([complex(x * long, y * short) / 2 for x in (-1, 1) for y in (-1, 1)])
    corners = corners * np.exp(1j * heading) + complex(*centre[:2])
    found, sides, direction = fit_rectangle(np.c_[corners.real, corners.imag])
    step = math.radians(3)
    assert found == approx(centre[:2], abs=1e-9)
    assert sides == approx([long, short], abs=long * step / 2 + 1e-9)
    assert abs(math.remainder(direction - heading, math.pi)) <= step / 2 + 1e-6


@given(generators, numbers(0.02, 0.3))
def test_clusters_are_the_components_of_touching_cells(random, cell):
    points = random.uniform(-0.5, 0.5, (random.integers(1, 80), 3))
    cells = np.floor((points - points.min(axis=0)) / cell)
    count, labels = connected_components(np.abs(cells[:, None] - cells).max(axis=2) <= 1)
    expected = {frozenset(np.flatnonzero(labels == label)) for label in range(count)}
    assert set(map(frozenset, clusters(points, cell))) == expected
    assert set(map(frozenset, clusters(points, cell, 3))) == {g for g in expected if len(g) >= 3}


def test_no_points_make_no_clusters():
    assert clusters(np.zeros((0, 3)), 0.01) == []


@given(generators)
def test_covered_area_counts_each_cell_once(random):
    points = random.uniform(-0.1, 0.1, (300, 3))
    cells = {(math.floor(x / 0.01), math.floor(y / 0.01)) for x, y, _ in points}
    assert covered_area(points) == approx(len(cells) * 1e-4)
