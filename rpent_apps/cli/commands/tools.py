"""`rpent tools`"""

import asyncio
from typing import Annotated, Any

from cyclopts import Parameter

from rpent.contracts import ContractName
from rpent.errors import BadInput, unknown
from rpent.files.jsonfiles import dumps
from rpent.registry import load_robot
from rpent.toolsets import Toolset
from rpent_apps.cli.robot_flags import require_skills

Listing = dict[str, tuple[str, dict[str, Any]]]


def command(
    *,
    schema: str | None = None,
    robot: Annotated[str | None, Parameter(alias="--env")] = None,
    contract: ContractName | None = None,
    skill: tuple[str, ...] = (),
    toolset: Toolset | None = None,
    url: str | None = None,
) -> None:
    """List the tools of a running server or of a robot, or print one tool's schema.

    Args:
        schema: The tool whose description and arguments to print, as JSON.
        robot: List this robot's tools, with no server.
        contract: With --robot: the observation contract, if not the robot's usual one.
        skill: With --robot: NAME=FILE adds a trained policy as the tool NAME. It may be repeated.
        toolset: With --robot: only the few task-level tools, or all (the default).
        url: The server, if more than one is running or it is on another machine.
    """
    if (contract or skill or toolset) and not robot:
        flag = "--contract" if contract else "--skill" if skill else "--toolset"
        raise BadInput(f"{flag} goes with --robot. A running server has its own.")
    tools = _of_robot(robot, contract, skill, toolset) if robot else asyncio.run(_of_server(url))
    if schema is None:
        width = max(map(len, tools))
        for name, (description, _) in tools.items():
            print(f"{name:<{width}}  {description.splitlines()[0]}")
    elif schema in tools:
        description, arguments = tools[schema]
        print(dumps({"name": schema, "description": description, "inputSchema": arguments}, 2))
    else:
        raise unknown("tool", schema, tools)


def _of_robot(
    name: str, contract: ContractName | None, skills: tuple[str, ...], toolset: Toolset | None
) -> Listing:
    robot = load_robot(name)
    toolkit, options = robot.get_toolkit(), robot.get_env_spec().options
    usual = options.model_fields["contract"].default
    if contract not in (None, usual, *toolkit.by_contract):
        raise BadInput(f"The {name} robot has no {contract} contract, only {usual}.")
    flags: dict[str, Any] = {"contract": contract or usual, "toolset": toolset or "all"}
    if skills:
        require_skills(name, options)
        flags["skill"] = skills
    # The full list has the tools of every model, since no flag here names one.
    models = [
        t.model for t in toolkit.under(flags["contract"]) if t.model and toolset != "essential"
    ]
    toolkit = toolkit.for_run(options.model_construct(**flags), models)
    return {t.name: (t.description, toolkit.listed_schema(t)) for t in toolkit.listed()}


async def _of_server(url: str | None) -> Listing:
    from rpent.api.client import connected

    async with connected(url) as robot:
        tools = await robot.mcp.list_tools()
    return {tool.name: (tool.description or tool.name, tool.input_schema) for tool in tools}
