"""Phrases, and how geometry settles them. Here a thing's size stands in for its looks."""

import numpy as np
import pytest

from skills.perception.words.description import Description, Relation, conjuncts, describe
from skills.perception.words.grounding import Grounder, NotFound
from skills.perception.words.likeness import Likeness
from tests.support.synthetic import Box, Cup, cabinet, scene_with

CUP, BOX = Description("cup"), Description("box")


@pytest.mark.parametrize(
    ("phrase", "meaning"),
    [
        ("The leftmost red cup", Description("red cup", ("left",))),
        ("cup on the left-hand side of the table", Description("cup", ("left",))),
        ("the cup in the middle", Description("cup", ("middle",))),
        ("cup from table center", Description("cup", ("middle",))),
        ("a bottle of wine", Description("bottle of wine", any_one=True)),
        ("both cups", Description("cups", several=True, count=2)),
        ("the cup that is beside the box", Description("cup", (), (Relation("next_to", (BOX,)),))),
        (
            "cup not between the box and the cup",
            Description("cup", (), (Relation("between", (BOX, CUP), negated=True),)),
        ),
        ("the box\u2019s upper drawer", Description("box", part="drawer", part_positions=("top",))),
        ("handle of the top drawer", Description("", part="drawer", part_positions=("top",))),
        ("chest of drawers", Description("chest of drawers")),
    ],
)
def test_a_phrase_is_read(phrase, meaning):
    assert describe(phrase) == meaning


@pytest.mark.parametrize(
    "phrase", ["", "the", "of", "'s", "on", "between", "left of", "not", ", and"]
)
def test_a_fragment_is_read_without_a_crash(phrase):
    assert describe(phrase).relations == ()
    assert len(conjuncts(phrase)) <= 1


def test_a_list_is_split_but_not_a_pair_of_colours_or_landmarks():
    said = "both the red and blue cup, the tin between the box and the pot and the fork"
    assert conjuncts(said) == [
        "the red and blue cup",
        "the tin between the box and the pot",
        "the fork",
    ]


class BySize:
    """Knows cups by their rims, and boxes, boards and chests by their length."""

    def __init__(self):
        self.likeness = Likeness()

    def kind(self, thing):
        sizes = {"box": 0.07, "board": 0.2, "chest": 0.28}
        nearest = min(sizes, key=lambda name: abs(sizes[name] - thing.footprint[1][0]))
        return "cup" if thing.rim else nearest

    def fits(self, name, things):
        return np.array([16.0 if self.kind(thing) == name else 6.0 for thing in things])

    def are_twins(self, first, second):
        return self.kind(first) == self.kind(second)


@pytest.fixture(scope="module")
def table():
    cups = [Cup(foot, 0.04, 0.07) for foot in [(0.1, -0.02, 0), (0.1, 0.2, 0), (-0.12, -0.1, 0.03)]]
    board, box = Box((-0.12, -0.1, 0), (0.2, 0.16, 0.03)), Box((0.14, -0.15, 0), (0.07, 0.05, 0.06))
    return scene_with([*cups, board, box])


def places(scene, phrase, use=None):
    found = Grounder(scene, BySize()).find(describe(phrase), use)
    return np.array(sorted(target.xyz.tolist() for target in found))


@pytest.mark.parametrize(
    ("phrase", "where"),
    [
        ("the right cup", [0.1, 0.2]),
        ("the cup at the back", [-0.12, -0.1]),
        ("the cup on the board", [-0.12, -0.1]),
        ("the cup next to the box", [0.1, -0.02]),
        ("the cup between the box and the right cup", [0.1, -0.02]),
        ("the cup farthest from the box", [0.1, 0.2]),
        ("the box left of the middle cup", [0.14, -0.15]),
    ],
)
def test_geometry_chooses_among_things_that_look_alike(table, phrase, where):
    assert places(table, phrase)[:, :2] == pytest.approx(np.array([where]), abs=0.015)


@pytest.mark.parametrize(
    ("phrase", "problem", "candidates"),
    [
        ("the cup", "ambiguous", 3),
        ("the banana", "absent", 3),
        ("the box on the board", "absent", 1),
    ],
)
def test_what_is_ambiguous_or_absent_is_reported_with_candidates(
    table, phrase, problem, candidates
):
    with pytest.raises(NotFound) as failure:
        places(table, phrase)
    assert (failure.value.problem, len(failure.value.candidates)) == (problem, candidates)


def test_a_plural_gives_all_and_an_indefinite_any_one(table):
    assert [len(places(table, phrase)) for phrase in ("all the cups", "a cup")] == [3, 1]


def test_the_table_is_a_spot_with_room(table):
    (spot,) = places(table, "the table")
    assert min(thing.distance(spot) for thing in table.things) > 0.085


def test_a_drawer_is_chosen_by_its_level_or_its_state():
    shut, pulled = scene_with(cabinet()), scene_with(cabinet(pulled=0.12))
    assert places(shut, "bottom drawer of the chest")[0, 2] == pytest.approx(0.06, abs=0.015)
    assert places(pulled, "the drawer", "close")[0, 2] == pytest.approx(0.16, abs=0.02)
    with pytest.raises(NotFound, match="any of 2"):
        places(shut, "the drawer", "open")
    with pytest.raises(NotFound, match="No middle drawer"):
        places(shut, "the middle drawer")
