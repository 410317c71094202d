"""The scene model, on synthetic scenes with and without a depth camera's noise."""

import numpy as np
import pytest
from pytest import approx

from skills.perception.scene.changes import displaced
from skills.perception.scene.part import Front, Hollow
from tests.support.synthetic import (
    ABOVE,
    FRONT,
    WORKSPACE,
    Box,
    Cup,
    cabinet,
    frame_of,
    open_box,
    scene_with,
)

pytestmark = pytest.mark.parametrize("noisy", [False, True])

CARTON, MUG = Box((0, -0.15, 0), (0.09, 0.05, 0.12), 0.5), Cup((0.05, 0.1, 0), 0.045, 0.09)


def near(scene, x, y):
    return min(scene.things, key=lambda thing: np.hypot(*(thing.centre - [x, y])))


def parts(scene, kind):
    return [part for _, part in scene.all_parts() if isinstance(part, kind)]


def test_a_bare_table_has_no_things(noisy):
    assert scene_with([], noisy=noisy).things == []


def test_things_are_measured(noisy):
    scene = scene_with([CARTON, MUG, Box((-0.12, 0, 0), (0.07, 0.04, 0.018))], noisy=noisy)
    assert len(scene.things) == 3
    carton, mug = near(scene, 0, -0.15), near(scene, 0.05, 0.1)
    assert [*carton.footprint[1], carton.height] == approx(CARTON.size, abs=0.008)
    assert carton.rim is None
    assert [*mug.centre, mug.rim.radius, mug.top] == approx([0.05, 0.1, 0.043, 0.09], abs=0.005)


def test_space_is_free_occupied_or_unseen(noisy):
    scene = scene_with([Box((0, 0, 0), (0.06, 0.2, 0.15))], [FRONT], noisy)
    before, inside, behind = [0.1, 0, 0.05], [0, 0, 0.05], [-0.07, 0, 0.03]
    assert scene.space.free(np.array([before, inside, behind])).tolist() == [True, False, False]
    # No camera has seen its back, yet the planner keeps clear of it.
    assert np.linalg.norm(scene.obstacles() - [-0.03, 0, 0.06], axis=1).min() < 0.012


def test_things_that_touch_or_are_stacked_are_told_apart(noisy):
    beside, board = Cup((0.05, 0.19, 0), 0.045, 0.06), Box((0, -0.15, 0), (0.2, 0.16, 0.03))
    scene = scene_with([MUG, beside, board, Box((0, -0.15, 0.03), (0.05, 0.05, 0.05))], noisy=noisy)
    assert sorted(round(thing.top, 2) for thing in scene.things) == [0.03, 0.06, 0.08, 0.09]
    (upper,) = (thing for thing in scene.things if thing.base)
    assert (upper.bottom, upper.base.top) == approx((0.03, 0.03), abs=0.006)


def test_boxes_that_touch_are_told_apart_by_their_tops(noisy):
    boxes = [Box((0, -0.03, 0), (0.06, 0.06, 0.09)), Box((0, 0.04, 0), (0.05, 0.08, 0.03))]
    tall, flat = sorted(scene_with(boxes, noisy=noisy).things, key=lambda thing: -thing.top)
    assert [*tall.centre, *flat.centre] == approx([0, -0.03, 0, 0.04], abs=0.008)


def test_a_square_tray_has_an_opening_and_no_round_rim(noisy):
    scene = scene_with(open_box((0, 0, 0), (0.14, 0.14, 0.06)), noisy=noisy)
    (tray,), (opening,) = scene.things, parts(scene, Hollow)
    assert tray.rim is None
    assert opening.position == approx([0, 0, 0.008], abs=0.008)


def test_a_divided_box_has_compartments(noisy):
    shapes = [*open_box((0, 0, 0), (0.12, 0.3, 0.08)), Box((0, 0, 0), (0.12, 0.008, 0.08))]
    found = sorted(
        parts(scene_with(shapes, noisy=noisy), Hollow), key=lambda part: part.position[1]
    )
    assert [part.kind for part in found] == ["compartment"] * 2
    assert [part.position[1] for part in found] == approx([-0.075, 0.075], abs=0.008)


def test_drawers_are_found_by_their_handles(noisy):
    upper, lower = parts(scene_with(cabinet(), noisy=noisy), Front)
    assert upper.position == approx([-0.068, 0, 0.16], abs=0.007)
    assert lower.outward == approx([1, 0, 0], abs=0.05)
    assert not (upper.is_open or lower.is_open)


def test_an_open_drawer_is_a_space_to_put_things_in(noisy):
    scene = scene_with(cabinet(pulled=0.14), noisy=noisy)
    assert parts(scene, Front)[0].opened == approx(0.14, abs=0.02)
    (inside,) = parts(scene, Hollow)
    assert inside.position == approx([-0.03, 0, 0.133], abs=0.012)


def test_a_shelf_is_entered_from_its_open_side(noisy):
    walls = [Box((-0.1, y, 0), (0.18, 0.012, 0.22)) for y in (-0.15, 0.15)]
    boards = [Box((-0.1, 0, z), (0.18, 0.3, 0.012)) for z in (0.07, 0.21)]
    shapes = [*walls, *boards, Box((-0.185, 0, 0), (0.01, 0.3, 0.22))]
    found = parts(scene_with(shapes, [FRONT, (0.55, 0, 0.3)], noisy), Hollow)
    assert [part.kind for part in found] == ["underside", "shelf"]
    assert found[1].entrance == approx([1, 0, 0], abs=0.05)
    assert (found[1].position[2], found[1].size[2]) == approx((0.082, 0.128), abs=0.012)


def test_a_thing_that_moves_keeps_its_id_and_is_reported(noisy):
    scene = scene_with([CARTON, MUG], noisy=noisy)
    carton, mug = near(scene, 0, -0.15), near(scene, 0.05, 0.1)
    pushed = Box((0.04, -0.18, 0), CARTON.size, CARTON.yaw)
    for eye in (FRONT, ABOVE):
        scene.add(frame_of([pushed, MUG], eye, noisy), WORKSPACE)
    assert sorted(thing.id for thing in scene.things) == sorted([carton.id, mug.id])
    assert scene.thing(carton.id).centre == approx([0.04, -0.18], abs=0.008)
    views, touched = scene.space.views[-2:], np.zeros((0, 3))
    assert displaced(scene, carton, views, touched)["moved_m"] == approx(0.05, abs=0.015)
    assert displaced(scene, mug, views, touched) is None
