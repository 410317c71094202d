"""What the local planner does with each kind of result. The tools' replies are scripted."""

from types import SimpleNamespace

import pytest

from bridges.local.goals import Goal
from bridges.local.loop import Failed, LocalLoop
from rpent.errors import Refused
from rpent.robot import ArmInfo
from rpent.tool import Reply

ARMS = {"arm": ArmInfo([-1, -1, 0], [1, 1, 1], [0, 0, 0], 1.0)}
LIKELIEST = {"cup": [2], "bowl": [3], "tray": [3, 4]}
WELL = {"pick": {"holding": True}, "place": {"holding": False}}


class Tools:
    def __init__(self, *mishaps):
        self.moves, self._mishaps = [], list(mishaps)
        self.transcript = SimpleNamespace(text=lambda role, text: None)

    async def call(self, tool, arguments=None):
        result = {"reached": True, "stop_reason": "reached"}
        if tool == "view_scene":
            return Reply({"things": [{"id": id} for id in (2, 3, 4)]})
        if tool == "find":
            others = arguments.get("other_than", ())
            if not (ids := [n for n in LIKELIEST.get(arguments["prompt"], ()) if n not in others]):
                raise Refused("It is absent.")
            result |= {"things": [{"id": ids[0], "world_xyz": [0.3, 0, 0]}], "sure": True}
        elif tool in WELL:
            self.moves.append((tool, arguments["id"]))
            result |= WELL[tool] | (self._mishaps.pop(0) if self._mishaps else {})
        return Reply({"terminated": False, "truncated": False, "log": {"result": result}})


def into_tray(*names):
    return [Goal("put", name, "in", "tray") for name in names]


async def test_nothing_is_grasped_if_a_later_goal_names_what_is_absent():
    tools = Tools()
    with pytest.raises(Failed, match="absent") as failure:
        await LocalLoop(tools, ARMS, 2).run(into_tray("cup", "hammer"))
    assert (failure.value.cause, tools.moves) == ("grounding", [])


async def test_a_load_that_was_taken_for_the_destination_is_not_filled():
    tools = Tools()
    await LocalLoop(tools, ARMS, 2).run(into_tray("cup", "bowl"))
    assert tools.moves == [("pick", 2), ("place", 4), ("pick", 3), ("place", 4)]


async def test_a_load_that_is_seen_elsewhere_is_carried_again_but_not_by_a_real_arm():
    mishaps = {}, {"reached": False, "stop_reason": "misplaced"}
    tools = Tools(*mishaps)
    await LocalLoop(tools, ARMS, 2).run(into_tray("cup"))
    assert tools.moves == [("pick", 2), ("place", 3)] * 2
    with pytest.raises(Failed, match="misplaced"):
        await LocalLoop(Tools(*mishaps), ARMS, 1).run(into_tray("cup"))


async def test_a_goal_that_a_later_motion_undoes_is_done_again():
    tools = Tools({}, {}, {}, {"disturbed": [{"id": 2, "moved_m": 0.06}]})
    await LocalLoop(tools, ARMS, 2).run(into_tray("cup", "bowl"))
    assert tools.moves[4:] == [("pick", 2), ("place", 4)]
