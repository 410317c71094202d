"""The steps of a script, and the helpers that the providers' imitations share."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass
class ScriptedReply:
    """One reply of the scripted model: its text and its tool calls."""

    text: str = ""
    calls: Sequence[tuple[str, Json | str]] = ()
    """Pairs of a tool's bare name and its arguments."""
    thinking_tokens: int = 0
    """What the model thinks first. If the request allows no more than that, the reply is cut."""
    refuses: bool = False


@dataclass(eq=False)
class ScriptedError(Exception):
    """An error in place of a reply. A provider's rule raises one, and a script may hold one."""

    message: str = "A scripted failure"
    status: int = 400
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tokens:
    """A request's tokens. Of those it reads, `cached` came from the cache and `written` went in."""

    read: int
    output: int
    cached: int = 0
    written: int = 0


@dataclass(frozen=True)
class Turn:
    """The next reply, with everything that is needed to put it in a provider's format."""

    reply: ScriptedReply
    request: Json
    number: int
    tokens: Tokens
    ending: Literal["done", "cut", "refused"]

    @property
    def text(self) -> str:
        return self.reply.text if self.ending == "done" else ""

    @property
    def thought(self) -> str:
        return f"Thought {self.number}." + " Hm." * self.reply.thinking_tokens

    def calls(self) -> Iterator[tuple[str, str, str, str]]:
        """Each call's id, the prefix that this client gives our tools, its name and arguments."""
        finish = next((name for name in offered_tools(self.request) if name.endswith("finish")), "")
        for index, (tool, arguments) in enumerate(
            self.reply.calls if self.ending == "done" else ()
        ):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield f"call_{self.number}_{index}", finish.removesuffix("finish"), tool, text


def offered_tools(request: Json) -> dict[str, Json]:
    """The schema of each tool in a request, by its full name."""
    tools = {}
    inline = [tool for item in request.get("input", []) for tool in item.get("tools", [])]
    for entry in request.get("tools", []) + inline:
        prefix = f"{entry['name']}__" if entry.get("type") == "namespace" else ""
        members = entry.get("tools") or entry.get("functionDeclarations")
        for tool in members or [entry.get("function", entry)]:
            keys = ("parameters", "input_schema", "parametersJsonSchema")
            schema: Any = next((tool[key] for key in keys if key in tool), None)
            tools[prefix + (tool.get("name") or tool["type"])] = schema
    return tools


def require(holds: object, message: str, status: int = 400, code: str | None = None) -> None:
    """Reject the request unless this holds."""
    if not holds:
        raise ScriptedError(message, status, code)


def nodes(tree: Any) -> Iterator[Json]:
    """Every object in a piece of JSON."""
    if isinstance(tree, dict):
        yield tree
    for child in (
        tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    ):
        yield from nodes(child)


def subschemas(schema: Json) -> Iterator[Json]:
    """A JSON Schema and each that it holds."""
    yield schema
    items = [schema["items"]] if isinstance(schema.get("items"), dict) else []
    for child in [*schema.get("properties", {}).values(), *schema.get("anyOf", []), *items]:
        yield from subschemas(child)


def digest(value: object) -> str:
    """Stands in for a provider's signature. A cache mark is no part of what is signed."""
    return hashlib.sha256(json.dumps(unmarked(value), sort_keys=True).encode()).hexdigest()


def unmarked(tree: Any) -> Any:
    """A piece of JSON without Anthropic's cache marks."""
    if isinstance(tree, dict):
        return {key: unmarked(value) for key, value in tree.items() if key != "cache_control"}
    return [unmarked(each) for each in tree] if isinstance(tree, list) else tree
