"""Each real client drives the real simulator. Only the model is scripted."""

import base64
import io
import json

import pytest
from PIL import Image

from robots import libero
from tests.support.agents import GIVE_UP, PLANNERS, SLOW_ARM, SOLUTION, clients
from tests.support.marks import slow
from tests.support.scripted_model import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    ScriptedReply,
    calls,
    images_in,
    offered_tools,
    text_in,
)

TOOLKIT = libero.get_toolkit().given([])
# Codex cannot be made to leave these out. They reach only the server's resources and the user.
HARMLESS = {"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}
HARMLESS |= {"request_user_input"}


def assert_usable(copy, original):
    """Codex drops ranges and defaults. Types, choices and descriptions must survive."""
    for key in ("type", "enum", "description"):
        assert copy.get(key) == original.get(key)
    assert sorted(copy.get("required", [])) == sorted(original.get("required", []))
    assert copy.get("properties", {}).keys() == original.get("properties", {}).keys()
    for name, entry in original.get("properties", {}).items():
        assert_usable(copy["properties"][name], entry)
    if "items" in original:
        assert_usable(copy["items"], original["items"])


@pytest.mark.parametrize("planner", PLANNERS)
def test_solves_a_task(planner, simulator, user, script):
    model = script(calls("view_env_state"), *SOLUTION)
    # Nothing listens there, so a client that sends loopback traffic to the proxy fails.
    user.env |= dict.fromkeys(["HTTP_PROXY", "http_proxy"], "http://127.0.0.1:9")
    output = user.run(*simulator.load(), *PLANNERS[planner], status=0)
    assert "The sauce is on the left.\n> pick point=[236, 129]\n" in output

    first, second = model.requests[:2]
    assert model.keys == {"dummy"}
    assert text_in(first).count("# Your job") == 1
    tools = {name.removeprefix("mcp__rpent__"): s for name, s in offered_tools(first).items()}
    assert tools.keys() - HARMLESS == {tool.name for tool in TOOLKIT}
    assert "start_task" not in tools
    for tool in TOOLKIT:
        assert_usable(tools[tool.name], TOOLKIT.listed_schema(tool))
    assert '"robot0_eef_pos": [' in text_in(second)
    images = [Image.open(io.BytesIO(base64.b64decode(data))) for data in images_in(second)]
    assert [image.size for image in images] == [(512, 512)] * 2

    transcript = user.transcript()
    assert transcript["environment_success"]
    assert transcript["finish"] == {"status": "success", "summary": "It is in the basket."}
    assert transcript["model"] and transcript["elapsed_s"] > 0
    stats, turns = transcript["stats"], len(model.requests)
    assert (stats["turns"], stats["tool_calls"]) == (turns, 4)
    assert stats["input_tokens"] == turns * INPUT_TOKENS
    assert stats["output_tokens"] == turns * OUTPUT_TOKENS
    assert 0.005 < stats["cost_usd"] < 0.1
    results = [each for each in transcript["messages"] if each["type"] == "tool_result"]
    assert [(each["tool"], each["images"]) for each in results] == [
        ("view_env_state", 2),
        ("pick", 2),
        ("place", 2),
        ("finish", 0),
    ]
    assert results[1]["result"]["log"]["result"]["holding"]


@pytest.mark.parametrize("planner", clients("claude_code"))
def test_a_person_steers_an_agent_that_gets_no_images(planner, simulator, user, script):
    def type_a_line():
        process.stdin.write("Mind the 瓶子.\r\n")
        process.stdin.flush()
        return calls("set_gripper", gripper="close", steps=10)

    model = script(type_a_line, calls("view_env_state"), ScriptedReply("Which one?"), *GIVE_UP)
    flags = [*simulator.load(), *PLANNERS[planner], "-i", "--no-images"]
    process = user.start_run(*flags, first=SLOW_ARM)
    assert any("waiting for you" in line for line in process.stderr)
    process.stdin.write("The red one.\n")
    user.wait(process, 1)

    assert "Mind the 瓶子." in text_in(model.requests[2])
    assert "The red one." in text_in(model.requests[3])
    assert "# No images" in text_in(model.requests[0])
    assert '"robot0_eef_pos": [' in text_in(model.requests[-1])
    assert not images_in(model.requests)
    typed = [each["text"] for each in user.transcript()["messages"] if each["role"] == "user"]
    assert typed[1:] == ["Mind the 瓶子.", "The red one."]


NESTED_TOOL = """
import pydantic, typing
from robots import libero
from rpent.arguments import between
from rpent.tool import tool

class Box(pydantic.BaseModel):
    side_m: typing.Annotated[float, between(0, 1)] = pydantic.Field(description="Its side.")

class Query(pydantic.BaseModel):
    colour: typing.Literal["red", "blue"]
    boxes: list[Box] = []

@tool()
def look_for(context, query: Query | None = None):
    '''Find a thing.

    Args:
        query: What to find.
    '''
    return {"side_m": query.boxes[0].side_m}

toolkit = libero.get_toolkit().plus([look_for])
libero.get_toolkit = lambda: toolkit
"""


@pytest.mark.parametrize("planner", clients("codex"))
def test_a_nested_argument_needs_no_references_and_may_come_as_text(
    planner, simulator, user, script
):
    query = {"colour": "red", "boxes": [{"side_m": 0.5}]}
    both_ways = [("look_for", {"query": query}), ("look_for", {"query": json.dumps(query)})]
    model = script(ScriptedReply(calls=both_ways), *GIVE_UP)
    user.run(*simulator.load(), *PLANNERS[planner], status=1, first=NESTED_TOOL)
    tools = offered_tools(model.requests[0])
    schema = next(tools[name] for name in tools if name.endswith("look_for"))
    assert "$ref" not in json.dumps(schema)
    fields = schema["properties"]["query"]["properties"]
    assert fields["colour"]["enum"] == ["red", "blue"]
    side = fields["boxes"]["items"]["properties"]["side_m"]
    assert side["description"] == "Its side. From 0 to 1."
    results = [each["result"] for each in user.transcript()["messages"] if "result" in each]
    assert results[:2] == [{"side_m": 0.5}] * 2


HANDED_OVER_TWICE = """
import dataclasses, sys
from pathlib import Path
from bridges import planners
from rpent_apps.cli import main

prepare = planners.prepare

class Fallback:
    def __init__(self, *arguments):
        self.agent = prepare(*arguments)

    async def run(self, handover):
        async with handover.connect() as robot:
            await robot.call("release")
        await self.agent.run(dataclasses.replace(handover, prompt=handover.prompt + " It slipped."))

planners.prepare = Fallback
assert main([*sys.argv[1:-1], "first"]) == 1
"""


@pytest.mark.parametrize("planner", slow("anthropic", "claude_code", "codex"))
def test_episodes_that_are_under_way_one_after_another(planner, simulator, user, script):
    """As a plan's fallback is called, and as a sweep runs its episodes in one process."""
    ending = GIVE_UP[:1] if planner == "anthropic" else GIVE_UP
    model = script(*ending, *ending)
    user.run(*simulator.load(), *PLANNERS[planner], status=1, first=HANDED_OVER_TWICE)
    assert all("It slipped." in text_in(request) for request in model.requests)
    transcript = user.transcript()
    assert [each["tool"] for each in transcript["messages"] if "result" in each] == [
        "release",
        "finish",
    ]
    assert transcript["stats"]["turns"] == len(ending) and transcript["error"] is None
