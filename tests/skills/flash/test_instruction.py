import pytest

from skills.flash.instruction import goals_of


@pytest.mark.parametrize(
    ("instruction", "goals"),
    [
        ("Pick up the milk and place it in the basket.", [("in", "milk", "basket")]),
        (
            "pick the bowl between the plate and the cup and place it on the plate",
            [("on", "bowl between the plate and the cup", "plate")],
        ),
        (
            "put both the soup and the butter in the basket",
            [("in", "soup", "basket"), ("in", "butter", "basket")],
        ),
        ("put both pots on the stove", [("on", "pot", "stove")] * 2),
        (
            "turn on the stove and put the pan on it",
            [("turn_on", "stove", None), ("on", "pan", "stove")],
        ),
        (
            "put the yellow and white mug in the oven and close it",
            [("in", "yellow and white mug", "oven"), ("close", "oven", None)],
        ),
        (
            "Open the top drawer and put the bowl inside",
            [("open", "top drawer", None), ("in", "bowl", "top drawer")],
        ),
        ("push the plate to the front of the stove", [("in_front_of", "plate", "stove")]),
        ("put the bottle on the top of the cabinet", [("on", "bottle", "cabinet")]),
        ("dance", []),
    ],
)
def test_goals_come_in_the_order_given(instruction, goals):
    assert [(g.predicate, g.subject, g.object) for g in goals_of(instruction)] == goals
