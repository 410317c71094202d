"""The order of a native action is the controller's."""

from types import SimpleNamespace

import numpy as np
import pytest

from robots.robocasa.actions import Actions

KITCHEN = {"right": (0, 6), "right_gripper": (6, 7), "base": (7, 10), "torso": (10, 11)}
LIFT = {"right": (0, 6), "torso": (6, 7), "base": (7, 10), "right_gripper": (10, 11)}
HAND = [0.1, 0.2, 0.3, -0.1, -0.2, -0.3]


class LegacyController:
    pass


@pytest.mark.parametrize(
    ("spans", "close", "mode", "expected"),
    [
        (KITCHEN, 0.5, 0.49, [1, 0.4, 0.5, 1, 0.7, -1]),
        (LIFT, 0.5, 0.49, [0.7, 0.4, 0.5, 1, 1, -1]),
        (KITCHEN, 0.49, 0.5, [-1, 0.4, 0.5, 1, 0.7, 1]),
    ],
)
def test_a_policys_action_is_switched_clipped_and_reordered(spans, close, mode, expected):
    controller = SimpleNamespace(
        action_limits=np.ones((2, 12)),
        _action_split_indexes=spans,
        part_controllers={"base": LegacyController()},
    )
    action = Actions(controller).from_policy(np.array([*HAND, close, 0.4, 0.5, 6.0, 0.7, mode]))
    assert action.tolist() == [*HAND, *expected]
