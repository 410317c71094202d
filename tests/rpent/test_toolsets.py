"""What a server lists under each toolset, and that it accepts all that it did."""

import json

import pytest
from fastmcp import Client

from mcp_servers.agent import agent_server
from mcp_servers.task_selection import TaskSelector
from rpent.episode.reset_tools import with_reset
from rpent.registry import load_robot, robot_names
from rpent_apps.cli import main

KITS = [
    (name, contract)
    for name in robot_names()
    for contract in (None, *load_robot(name).get_toolkit().by_contract)
]


def toolkit(robot, contract=None, models=(), memory=False, **flags):
    package = load_robot(robot)
    flags |= {"contract": contract} if contract else {}
    options = package.get_env_spec().options.model_construct(**flags)
    return package.get_toolkit().for_run(options, models, memory=memory)


def names(kit):
    return {tool.name for tool in kit.listed()}


@pytest.mark.parametrize(("robot", "contract"), KITS)
def test_essential_is_at_most_12_tools_and_12_kb(robot, contract):
    kit = toolkit(robot, contract, ["sam3", "molmo"], toolset="essential")
    listing = [
        {"name": t.name, "description": t.description, "inputSchema": kit.listed_schema(t)}
        for t in kit.listed()
    ]
    assert {"view_env_state", "pick", "place", "move_to", "stop", "finish"} <= names(kit)
    assert len(listing) <= 12
    assert len(json.dumps(listing, separators=(",", ":")).encode()) <= 12_000
    for each in listing:
        assert set(each["inputSchema"]["required"]) <= each["inputSchema"]["properties"].keys()


def test_what_another_flag_asks_for_is_listed_too():
    plain = names(toolkit("libero", toolset="essential"))
    assert names(toolkit("libero", models=["vla"], toolset="essential")) - plain == {
        "pi0_pick",
        "pi0_doubled",
    }
    assert "search_memory" in names(toolkit("libero", memory=True, toolset="essential")) - plain
    libero = load_robot("libero")
    spec = libero.get_env_spec()
    exploring = with_reset(libero.get_toolkit(), spec)
    options = spec.options.model_construct(toolset="essential")
    assert names(exploring.for_run(options, ())) - plain == {"reset"}


async def test_a_server_lists_the_essential_tools_and_still_parses_the_rest():
    libero = load_robot("libero")
    host = TaskSelector(libero.get_env_spec(), libero.get_toolkit(), {"toolset": "essential"})
    async with Client(agent_server(host, "")) as mcp:
        listed = {tool.name: tool.input_schema for tool in await mcp.list_tools()}
    assert listed.keys() == names(toolkit("libero", toolset="essential")) | {
        "list_tasks",
        "start_task",
    }
    assert "step_clip" not in listed["move_to"]["properties"]
    arguments = {"xyz": [0, 0, 1], "step_clip": 0.01, "gripper": -1}
    assert host.toolkit.parse(host.toolkit.get("move_to"), arguments) == arguments
    assert "back_project" in host.toolkit and "back_project" not in listed


@pytest.mark.parametrize(("robot", "contract"), KITS)
def test_no_listed_schema_has_a_union(robot, contract):
    kit = toolkit(robot, contract, ["vla", "sam3", "molmo"])
    assert names(kit) == {tool.name for tool in kit}
    for tool in kit:
        schema = kit.listed_schema(tool)
        assert "anyOf" not in json.dumps(schema)
        assert all(isinstance(each["type"], str) for each in schema["properties"].values())
    grip = kit.listed_schema(kit.get("move_to"))["properties"]["gripper"]
    assert (grip["enum"], grip["default"]) == (["open", "hold", "close"], "hold")
    assert not any(map(str.isdigit, grip["description"]))


def test_an_evaluated_export_lists_the_schemas_that_it_locked():
    kit = toolkit("arx_x5", evaluated=True)
    assert all(kit.listed_schema(tool) == kit.schema(tool) for tool in kit)


def test_the_tools_command(capsys):
    assert main(["tools", "--robot", "dual_franka", "--toolset", "essential"]) == 0
    printed = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert printed == names(toolkit("dual_franka", toolset="essential")) and "handoff" in printed
    assert main(["tools", "--toolset", "essential"]) == 2
    assert "--toolset goes with --robot" in capsys.readouterr().err
