"""The tools of one robot."""

from __future__ import annotations

import copy
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rpent.errors import BadInput, unknown
from rpent.records import RESETS
from rpent.tool import Tool
from rpent.toolsets import ESSENTIAL, MAX_ESSENTIAL, MEMORY_TOOLS, without_unions

if TYPE_CHECKING:
    from rpent.spec import RobotOptions

# RPent's older names.
ALIASES = {"view_driver_state": "view_env_state"}


class Toolkit:
    """Tools, and the names that their `arm` and `camera` arguments may take.

    The names are given here so that tools can be listed before the robot has started. `absent`
    holds the tools that RPent has for this robot and this toolkit lacks, each with the reason.
    `by_contract` holds the toolkits that replace this one under other observation contracts.
    """

    def __init__(
        self,
        tools: Iterable[Tool],
        arms: Sequence[str],
        cameras: Sequence[str],
        absent: Mapping[str, str] | None = None,
        by_contract: Mapping[str, Toolkit] | None = None,
    ) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._choices = {"arm": list(arms), "camera": list(cameras)}
        self._absent = absent or {}
        self.by_contract = by_contract or {}
        self._unlisted: set[str] = set()
        self._hidden_arguments: Mapping[str, Sequence[str]] = {}
        self._lists_unions = False

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def plus(self, tools: Iterable[Tool]) -> Toolkit:
        """A copy that has these tools too."""
        more, added = copy.copy(self), list(tools)
        more._tools = {tool.name: tool for tool in added} | self._tools
        more.by_contract = {name: other.plus(added) for name, other in self.by_contract.items()}
        return more

    def under(self, contract: str) -> Toolkit:
        return self.by_contract.get(contract, self)

    def given(self, models: Container[str]) -> Toolkit:
        """A copy without the tools whose model is not among these. `absent` may explain them."""
        less = copy.copy(self)
        lacking = {t.name: t.model for t in self if t.model is not None and t.model not in models}
        less._tools = {name: tool for name, tool in self._tools.items() if name not in lacking}
        needs = {n: f"needs --{m}-endpoint or --{m}-model-path." for n, m in lacking.items()}
        less._absent = {**needs, **self._absent}
        return less

    def for_run(
        self, options: RobotOptions, models: Container[str], *, memory: bool = False
    ) -> Toolkit:
        """The toolkit of a run with these flags and models, and perhaps a memory folder.

        A tool that a flag adds replaces any of its name. The essential toolset also lists the
        tools that another flag asks for.
        """
        added = options.tools()
        kit = self.under(options.contract).given(models).plus(added)
        kit._tools |= {tool.name: tool for tool in added}
        kit._lists_unions = options.locked()
        if options.toolset == "essential":
            listed = [name for name in ESSENTIAL if name in kit][:MAX_ESSENTIAL]
            listed += [*RESETS, *MEMORY_TOOLS * memory, *(tool.name for tool in added)]
            listed += [tool.name for tool in kit if tool.model == "vla"]
            kit._unlisted, kit._hidden_arguments = kit._tools.keys() - listed, ESSENTIAL
        return kit

    def listed(self) -> list[Tool]:
        """The tools that a client is shown. A program may call the others too."""
        return [tool for tool in self if tool.name not in self._unlisted]

    def listed_schema(self, tool: Tool) -> dict[str, Any]:
        """The schema that a client is shown. `schema` gives all that is accepted."""
        schema = self.schema(tool)
        for name in self._hidden_arguments.get(tool.name, ()):
            schema["properties"].pop(name, None)
        return schema if self._lists_unions else without_unions(schema)

    def get(self, name: str) -> Tool:
        name = ALIASES.get(name, name)
        if name in self._tools:
            return self._tools[name]
        if name in self._absent:
            raise BadInput(f"{name} {self._absent[name]}")
        if name in RESETS:
            own = [each for each in RESETS if each in self._tools]
            hint = f"Call {own[0]}." if own else "Resets are for `rpent run --explore`."
            raise BadInput(f"This run has no {name}. {hint}")
        raise unknown("tool", name, [tool.name for tool in self.listed()])

    def schema(self, tool: Tool) -> dict[str, Any]:
        """The tool's schema with this robot's arm and camera names. One arm needs no `arm`."""
        properties = dict(tool.schema["properties"])
        required = list(tool.schema.get("required", []))
        for name, choices in self._choices.items():
            if name in properties:
                properties[name] = properties[name] | {"enum": choices}
        if len(self._choices["arm"]) == 1:
            properties.pop("arm", None)
        elif "arm" in properties and "arm" not in required:
            required.insert(0, "arm")
        return tool.schema | {"properties": properties, "required": required}

    def parse(self, tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
        parsed = tool.parse(arguments)
        for name, choices in self._choices.items():
            if name in parsed and parsed[name] not in choices:
                raise unknown(name, parsed[name], choices)
        return parsed
