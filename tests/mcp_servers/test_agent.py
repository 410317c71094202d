"""What an agent is shown."""

import base64
import io
import json
import re
from pathlib import Path

from PIL import Image

from robots.libero.tasks import task_files
from tests.support.careless import NEARBY
from tests.support.libero import BASKET, DEMO, SAUCE, served

CALLS = {
    "view_env_state": {},
    "view_camera_meta": {},
    "view_zoom": {"point": SAUCE},
    "view_height_map": {},
    "back_project": {"row": 236, "col": 129},
    "segment": {"point": SAUCE},
    "move_to": {"xyz": NEARBY},
    "pick": {"point": SAUCE, "step": 0},
    "place": {"point": BASKET, "step": 0},
    "stop": {},
    "list_dir": {},
    "finish": {"status": "success", "summary": "Done."},
}


async def test_the_prompt_is_both_instructions_and_an_mcp_prompt(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        mcp = robot.client.mcp
        (message,) = (await mcp.get_prompt("task")).messages
        assert message.content.text == mcp.instructions
        assert "view_env_state" in mcp.instructions and "{{" not in mcp.instructions


async def test_every_tool_and_argument_is_described(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        tools = {tool.name: tool for tool in await robot.client.mcp.list_tools()}
    assert CALLS.keys() <= tools.keys()
    for tool in tools.values():
        assert tool.description and tool.output_schema is None
        assert all(entry["description"] for entry in tool.input_schema["properties"].values())
        assert "$ref" not in json.dumps(tool.input_schema)
    assert tools["back_project"].annotations.read_only_hint
    assert not tools["move_to"].annotations.read_only_hint


async def test_results_are_json_then_images_with_nothing_privileged(libero_env, tmp_path):
    texts = []
    async with served(libero_env, tmp_path) as robot:
        for tool, arguments in CALLS.items():
            result = await robot.client.mcp.call_tool_mcp(tool, arguments)
            assert not result.is_error and result.structured_content is None, result.content
            text, *images = result.content
            data = json.loads(text.text)
            texts.append(text.text)
            sizes = [Image.open(io.BytesIO(base64.b64decode(i.data))).size for i in images]
            if "state" in data:
                keys = {"robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos"}
                assert data["state"].keys() == keys
                assert [each["camera"] for each in data["images"]] == ["agentview", "wrist"]
                assert [tuple(each["size"]) for each in data["images"]] == sizes

    task = Path(task_files(DEMO.suite, DEMO.task).bddl).read_text()
    names = re.findall(r"(\w+_\d) - \w+", task)
    assert "bbq_sauce_1" in names
    texts += [path.read_text() for path in tmp_path.rglob("*.json*")]
    texts += [repr(libero_env.rpc.call(method)) for method in ("robot.info", "robot.state")]
    assert not [name for name in names if name in "".join(texts)]


async def test_a_camera_is_read_only_when_it_is_needed(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        assert (await robot.client.call("move_to", {"xyz": NEARBY}, images=False)).images == []
        # The move itself looked once, for what might be in its way.
        assert [path.name for path in tmp_path.glob("frames/*.jpg")] == ["0000_agentview.jpg"]
        await robot.data("back_project", row=9, col=9)
    assert [path.name for path in tmp_path.glob("frames/0001*.jpg")] == ["0001_agentview.jpg"]
