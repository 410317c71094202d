"""From a model's reply to ordered goals, and what the reply may say."""

import re

import pytest

from bridges.local.clauses import pattern, read_clauses
from bridges.local.goals import Goal, NotUnderstood, goals_of
from bridges.local.steps import Step, ordered


def allowed(sentence, reply):
    return re.fullmatch(pattern(sentence), reply.replace("; ", "\n")) is not None


def test_a_reply_cannot_invent_a_thing_drop_a_phrase_or_change_a_relation():
    said = "Put the cup on the left in the top drawer of the chest."
    assert allowed(said, "put ( cup on the left ) in ( top drawer of the chest )")
    assert not allowed(said, "put ( mug on the left ) in ( top drawer of the chest )")
    assert not allowed(said, "put ( cup ) in ( top drawer of the chest )")
    assert not allowed(said, "put ( cup on the left ) in ( top drawer )")
    assert not allowed(said, "put ( cup on the left ) under ( top drawer of the chest )")
    assert not allowed("put the cup in the middle on the tray", "put ( cup ) in ( it )")


@pytest.mark.parametrize(
    "sentence", ["(.*)[ \\", "?", "把杯子放在盘子上", "it's the cat's \"cup\" | $1"]
)
def test_any_text_gives_a_pattern_that_can_decline(sentence):
    assert allowed(sentence, "cannot")


@pytest.mark.parametrize(
    ("reply", "goals"),
    [
        ("take ( cup ); put ( it ) in ( bin )", ["put 'cup' in 'bin'"]),
        ("put ( cup ) on ( box ); put ( it ) in ( bin )", ["put 'cup on box' in 'bin'"]),
        (
            "open ( drawer ); put ( fork and the spoon ) in ( it ); close ( it )",
            [
                "open 'drawer'",
                "put 'fork' in 'drawer'",
                "put 'the spoon' in 'drawer'",
                "close 'drawer'",
            ],
        ),
        ("put ( cup ) to ( box 's front )", ["put 'cup' in front of 'box'"]),
        (
            "put ( cup ) on ( tray ); put ( tin ) to ( right )",
            ["put 'cup' on 'tray'", "put 'tin' right of 'tray'"],
        ),
        ("Sure!; 1. Turn on (hob); Anything else?", ["turn on 'hob'"]),
    ],
)
def test_pronouns_and_lists_become_goals(reply, goals):
    found = goals_of(read_clauses(reply.replace("; ", "\n")), "")
    assert [str(goal) for goal in found] == goals


@pytest.mark.parametrize("reply", ["cannot", "open ( it )", "put ( cup ) in ( it )"])
def test_a_reply_that_names_nothing_is_not_understood(reply):
    with pytest.raises(NotUnderstood):
        goals_of(read_clauses(reply), "")


def test_a_shut_drawer_is_opened_first_and_closed_last():
    drawer = {"id": 7, "of": 1, "open": False}
    close = Step(Goal("close", "drawer"), drawer)
    put = Step(Goal("put", "cup", "in", "drawer"), {"id": 2}, drawer)
    assert [step.goal.verb for step in ordered([close, put])] == ["open", "put", "close"]


def test_a_stack_is_built_where_its_base_goes():
    stack = Step(Goal("put", "cup", "on", "plate"), {"id": 2}, {"id": 3})
    carry = Step(Goal("put", "plate", "in", "tray"), {"id": 3}, {"id": 4})
    assert ordered([stack, carry]) == [carry, stack]
