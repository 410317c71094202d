"""Where the fingers should close, and where a load fits, on synthetic scenes with noise."""

import numpy as np
import pytest
from pytest import approx

from rpent.body import FRANKA_HAND
from rpent.errors import Refused
from rpent.geometry.fits import fit_rectangle
from skills.manipulation.holding import shape_of
from skills.manipulation.pinches import pinches_of
from skills.manipulation.placements import Fitting
from skills.manipulation.sites import find_site
from skills.motion.collision import Surroundings
from skills.perception.scene.target import Target
from tests.support.synthetic import Box, Cup, open_box, scene_with

VIEWER = np.array([-0.75, 0, -0.66])


def pinches(*shapes):
    (thing,) = scene_with(shapes).things
    return pinches_of(thing, FRANKA_HAND, 0.08, None)


@pytest.mark.parametrize("yaw", [0.0, 0.7, 2.0])
def test_a_box_is_taken_across_its_narrow_side_at_its_middle(yaw):
    best = pinches(Box((0, 0, 0), (0.12, 0.04, 0.05), yaw))[0]
    assert abs(np.cos(best.headings - yaw)) < 0.15
    assert best.widths == approx(0.04, abs=0.008)
    assert best.points[:2] == approx([0, 0], abs=0.02)


def test_a_bowl_is_taken_by_its_rim():
    best = pinches(Cup((0, 0, 0), 0.06, 0.05))[0]
    assert np.hypot(*best.points[:2]) == approx(0.057, abs=0.004)
    assert abs(np.sin(best.headings - np.arctan2(*best.points[1::-1]))) < 0.1


def test_a_pan_is_taken_by_its_handle():
    best = pinches(Cup((0, -0.05, 0), 0.11, 0.04), Box((0, 0.13, 0.025), (0.025, 0.15, 0.015)))[0]
    assert best.points[0] == approx(0, abs=0.005)
    assert best.points[1] > 0.065


def test_what_is_wider_than_the_hand_has_no_pinch():
    assert not (pinches(Box((0, 0, 0), (0.14, 0.14, 0.05))).costs < 0.1).any()


def rest_of(load, others, relation):
    """The corners of a load where it would be set down, in or by the largest other thing."""
    scene = scene_with([load, *others])
    held = min(scene.things, key=lambda thing: np.hypot(*(thing.centre - load.foot[:2])))
    shape, _ = shape_of(held)
    scene.take(held)
    target = Target(scene.things[0].position, scene.things[0], exact=False)
    site = find_site(scene, target, relation, VIEWER)
    fitting = Fitting(shape, site, Surroundings(scene.obstacles(), scene.space.table_z))
    frame = fitting.placements().frames[0]
    return shape.hull.vertices @ frame[:3, :3].T + frame[:3, 3]


def test_a_book_is_turned_to_fit_a_slot():
    book = Box((0.05, -0.15, 0), (0.1, 0.025, 0.12), 0.3)
    corners = rest_of(book, open_box((0, 0.1, 0), (0.065, 0.14, 0.06)), "in")
    middle, _, heading = fit_rectangle(corners[:, :2])
    assert abs(np.cos(heading)) < 0.2
    assert [*middle, corners[:, 2].min()] == approx([0, 0.1, 0.008], abs=0.012)


def test_a_load_goes_onto_the_free_spot_of_a_filled_basket():
    basket = [*open_box((0, 0.1, 0), (0.14, 0.22, 0.05)), Box((0, 0.08, 0.008), (0.1, 0.07, 0.03))]
    corners = rest_of(Box((0.05, -0.18, 0), (0.04, 0.04, 0.04)), basket, "in")
    assert corners[:, 1].min() > 0.115
    assert corners[:, 2].min() == approx(0.008, abs=0.008)


@pytest.mark.parametrize(
    ("relation", "way"),
    [("left_of", [0, -1]), ("right_of", [0, 1]), ("in_front_of", [1, 0]), ("behind", [-1, 0])],
)
def test_sides_are_as_the_camera_sees_them(relation, way):
    load, other = Box((0.12, -0.18, 0), (0.04, 0.04, 0.04)), Box((0, 0.05, 0), (0.1, 0.1, 0.05))
    along = (rest_of(load, [other], relation)[:, :2] - [0, 0.05]) @ way
    assert 0.055 < along.min() < 0.09


def test_nothing_goes_into_a_closed_box():
    with pytest.raises(Refused, match="No space shows in"):
        rest_of(Box((0.1, -0.2, 0), (0.04, 0.04, 0.04)), [Box((0, 0.05, 0), (0.2, 0.2, 0.1))], "in")
