"""Wrong and nearly right arguments, through an MCP client on the real simulator."""

import json
import re

import pytest
from pytest import approx

from rpent.errors import BadInput
from tests.support.careless import NEARBY, strict_lines
from tests.support.libero import SAUCE, served

PHYSICALLY_WRONG = [
    ("move_to", {"xyz": [10, -5, 25]}, r"Valid, in metres.*centimetres, send \[0.1, -0.05, 0.25\]"),
    ("move_to", {"xyz": [100, -50, 250]}, "millimetres"),
    ("move_to", {"xyz": [0, 0, -0.05]}, r"below the work surface.*z 0.00 to"),
    ("move_to", {"xyz": [0.4, 0.9, 0.3]}, "out of reach"),
    ("move_to", {"xyz": [1e308, 1e308, 1e308]}, "outside the workspace"),
    ("move_to", {"xyz": ["NaN", 0, 0.3]}, "xyz=.*finite"),
    ("move_to", {"xyz": "[Infinity, 0, 0.3]"}, "xyz=.*finite"),
    ("move_to", {"xyz": [float("nan"), 0, 0.3]}, "xyz=.*number"),
    ("move_to", {"xyz": [True, 0, 0.3]}, "xyz=.*number"),
    ("move_to", {"xyz": [0, 0.3]}, "xyz=.*3 items"),
    ("move_to", {}, "xyz is required"),
    ("move_to", {"xyz": NEARBY, "target_yaw": 90}, "radians.*90 degrees is 1.571"),
    ("move_to", {"xyz": NEARBY, "max_steps": -5}, "max_steps=-5.*From 1 to 1000"),
    ("move_to", {"xyz": NEARBY, "max_steps": 1e9}, "From 1 to 1000"),
    ("move_to", {"xyz": NEARBY, "tol": 12}, "tol=12.*metres"),
    ("move_to", {"xyz": NEARBY, "gripper": 0.04}, "gripper=0.04.*width"),
    ("move_pose", {"xyz": [10, -5, 25]}, "centimetres"),
    ("move_pose", {"xyz": NEARBY, "quat": [0, 0, 0, 0]}, "unit quaternion"),
    ("move_pose", {"xyz": NEARBY, "approach": [0, 0, 0]}, "all zeros"),
    ("move_pose", {"xyz": NEARBY, "finger_axis": [0, 0, 1]}, "along the approach"),
    ("move_pose", {"xyz": NEARBY, "quat": [1, 0, 0, 0], "target_yaw": 1}, "not a mix"),
    ("rotate_wrist", {"delta_yaw": 45}, "45 degrees is 0.785"),
    ("rotate_wrist", {"delta_yaw": 5}, "over half a turn"),
    ("rotate_pitch", {}, "target_pitch or delta_pitch"),
    ("set_gripper", {"width": 4}, "0 to 0.08 metres"),
    ("set_gripper", {"width": 0.04, "gripper": 1}, "not both"),
    ("place", {"xyz": [0, 25, 10]}, "centimetres"),
]
MISSPELT = [
    ("moveto", {"xyz": NEARBY}, "Did you mean 'move_to'"),
    ("move_to", {"xzy": NEARBY}, "Did you mean 'xyz'"),
    ("move_to", {"xyz": NEARBY, "griper": 1}, "Did you mean 'gripper'"),
    ("move_to", {"xyz": NEARBY, "arm": "left"}, "Unknown arm 'left'"),
    ("back_project", {"row": 1, "col": 1, "camera": "agent_view"}, "Did you mean 'agentview'"),
]
PIXELS_OF_ANOTHER_IMAGE = [
    ("back_project", {"row": 800, "col": 300}, "row 0 to 511"),
    ("back_project", {"row": -1, "col": 300}, "row 0 to 511"),
    ("back_project", {"row": 0.4, "col": 0.6}, "fraction of the image"),
    ("back_project", {"row_range": [600, 700], "col_range": [0, 9]}, "0 to 511"),
    ("back_project", {"row": 9, "col": 9, "step": 7}, "no step 7"),
    ("segment", {"point": [300, 800]}, "col 0 to 511"),
    ("view_zoom", {"point": [300, 800]}, "col 0 to 511"),
    ("pick", {"point": [300, 800]}, "col 0 to 511"),
]


@pytest.mark.parametrize(
    "cases",
    [PHYSICALLY_WRONG, MISSPELT, PIXELS_OF_ANOTHER_IMAGE],
    ids=["physically wrong", "misspelt", "pixels of another image"],
)
async def test_it_is_refused_in_one_line_before_anything_moves(libero_env, tmp_path, cases):
    async with served(libero_env, tmp_path) as robot:
        for tool, arguments, words in cases:
            result = await robot.client.mcp.call_tool_mcp(tool, arguments)
            assert result.is_error and result.structured_content is None, (tool, arguments)
            (block,) = result.content
            message = json.loads(block.text)["error"]
            assert re.search(words, message) and "\n" not in message, message
        assert libero_env.rpc.call("robot.actions") == []
        moved = await robot.data("move_to", xyz=NEARBY)
        assert (moved["step"], moved["log"]["result"]["reached"]) == (1, True)
    refusals = [e for e in strict_lines(tmp_path / "events.jsonl") if e["event"] == "refusal"]
    assert [event["tool"] for event in refusals] == [case[0] for case in cases]


async def test_what_is_unambiguous_is_accepted(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        exact = await robot.data("back_project", row=121, col=200)
        assert await robot.data("back_project", row=120.5, col="200") == exact
        assert await robot.data("view_driver_state") == await robot.data("view_env_state")
        for xyz in (json.dumps(NEARBY), ", ".join(map(str, NEARBY)), list(map(str, NEARBY))):
            result = await robot.result("move_to", xyz=xyz, max_steps="80", target_yaw=None)
            assert result["final_eef_pos"] == approx(NEARBY, abs=0.012)
        spellings = {"Close": 1, "+1": 1, 1.0: 1, "-1.00": -1, "open": -1, "hold": 0}
        for given, meant in spellings.items():
            assert (await robot.result("set_gripper", gripper=given, steps=1))["gripper"] == meant


async def test_a_pixel_belongs_to_its_step(libero_env, tmp_path):
    pixel = {"row": 200, "col": 256, "camera": "wrist"}
    async with served(libero_env, tmp_path) as robot:
        before = await robot.data("back_project", **pixel)
        await robot.data("move_to", xyz=[-0.05, 0.1, 0.3])
        await robot.data("move_to", xyz=[-0.05, -0.1, 0.3])
        again = await robot.data("back_project", **pixel, step=0)
        assert again["world_xyz"] == approx(before["world_xyz"], abs=2e-4)
        latest = await robot.data("back_project", **pixel)
        assert (latest["step"], latest["image_size"]) == (2, [512, 512])
        assert latest["world_xyz"] != approx(before["world_xyz"], abs=0.03)
        with pytest.raises(BadInput, match="Step 1 has no agentview image"):
            await robot.data("segment", point=SAUCE, step=1)
