"""A tool: one typed function with a docstring, from which its schema and checks derive."""

from __future__ import annotations

import functools
import inspect
import sys
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import ModuleType
from typing import Any, Literal

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from rpent.arguments import as_json
from rpent.errors import BadInput, unknown
from rpent.files.validation import reason

Effect = Literal["reads", "writes", "moves", "runs"]

# Arguments that mean the same in every tool need no line in its docstring.
SHARED_DESCRIPTIONS = {
    "arm": "Which arm.",
    "camera": "The camera whose image is meant. Default: the scene camera, a result's first image.",
    "point": "A pixel [row, col] on it.",
    "id": "Or its id from view_scene, or that of one of its parts.",
    "prompt": "Or a few words for it, like 'the red mug' or 'the top drawer'.",
    "step": "The step whose image is meant; -1 is the latest.",
    "gripper": "-1 or 'open', 1 or 'close', 0 or 'hold' to keep the grip as it is.",
}


@dataclass(frozen=True)
class Reply:
    """What a caller gets: one JSON object, then JPEG images."""

    data: dict[str, Any]
    images: list[bytes] = field(default_factory=list)


ToolFunction = Callable[..., "dict[str, Any] | Reply"]


@dataclass(frozen=True)
class Tool:
    """A function that an agent can call, with its effect and what it needs to run."""

    function: ToolFunction
    effect: Effect
    needs_robot: bool = True
    model: str | None = None
    """The model without which an episode does not offer this tool."""
    consent: Callable[..., Reply | None] | None = None
    """Gets the same arguments before a motion, without the motion lock, and may wait for a person.
    If it returns a reply, that is the result and nothing moves."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def description(self) -> str:
        paragraphs = (self._docstring.description or "").strip().split("\n\n")
        return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """JSON Schema, with ranges and defaults repeated in words because Codex drops the keys."""
        schema = self._model.model_json_schema()
        return _plain(schema, schema.pop("$defs", {}))

    def parse(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that were given, checked and converted. A null counts as left out."""
        given = {name: value for name, value in arguments.items() if value is not None}
        for name in given:
            if name not in self._model.model_fields:
                raise unknown(f"{self.name} argument", name, self._model.model_fields)
            if self.schema["properties"][name].get("type") == "object":
                given[name] = as_json(given[name])
        try:
            parsed = self._model.model_validate(given)
        except ValidationError as error:
            problems = {str(problem["loc"][0]): problem for problem in reversed(error.errors())}
            lines = [self._explain(name, problems[name], given) for name in reversed(problems)]
            raise BadInput(f"{self.name}: {' '.join(lines)}") from None
        return {name: getattr(parsed, name) for name in given}

    def run(self, context: object, arguments: Mapping[str, Any]) -> Reply:
        """Call the function with parsed arguments. Its bare JSON object becomes a reply too."""
        reply = self.function(context, **arguments)
        return reply if isinstance(reply, Reply) else Reply(reply)

    def variant(self, name: str | None = None, about: str | None = None, **defaults: Any) -> Tool:
        """This tool with other defaults, and perhaps another name and description."""
        function = functools.wraps(self.function)(functools.partial(self.function, **defaults))
        signature = inspect.signature(self.function)
        parameters = [
            each.replace(default=defaults.get(each.name, each.default))
            for each in signature.parameters.values()
        ]
        text = inspect.getdoc(self.function) or ""
        vars(function).update(
            __name__=name or self.name,
            __doc__=f"{about}\n\n{''.join(text.partition('Args:')[1:])}" if about else text,
            __signature__=signature.replace(parameters=parameters),
        )
        return replace(self, function=function)

    def without(self, *names: str) -> Tool:
        """This tool without some of its arguments, which keep their defaults."""
        less, signature = self.variant(), inspect.signature(self.function)
        kept = [each for each in signature.parameters.values() if each.name not in names]
        vars(less.function)["__signature__"] = signature.replace(parameters=kept)
        return less

    def _explain(self, name: str, problem: Mapping[str, Any], given: Mapping[str, Any]) -> str:
        about = self.schema["properties"][name]["description"]
        if name not in given:
            return f"{name} is required. {about}"
        return f"{name}={given[name]!r:.80}: {reason(problem)}. {about}"

    @cached_property
    def _docstring(self) -> docstring_parser.Docstring:
        text = inspect.getdoc(self.function) or ""
        return docstring_parser.parse(text, docstring_parser.DocstringStyle.GOOGLE)

    @cached_property
    def _model(self) -> type[BaseModel]:
        written = {entry.arg_name: entry.description or "" for entry in self._docstring.params}
        descriptions = SHARED_DESCRIPTIONS | written
        hints = typing.get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in list(inspect.signature(self.function).parameters.items())[1:]:
            if name not in descriptions or name not in hints:
                raise TypeError(f"{self.name}'s {name} needs a type and a line under Args")
            default = ... if parameter.default is parameter.empty else parameter.default
            text = " ".join(descriptions[name].split())
            fields[name] = (hints[name], Field(default, description=text))
        config = ConfigDict(extra="forbid", allow_inf_nan=False)
        return create_model(self.name, __config__=config, **fields)


def tool(
    effect: Effect = "reads", *, needs_robot: bool = True, model: str | None = None
) -> Callable[[ToolFunction], Tool]:
    """Make a tool of a function whose first parameter is a `Context`.

    A tool that "moves" holds the motion lock, and its call is recorded as a step. One that
    "writes" changes something other than the robot, and one that "runs" calls other tools.
    With `needs_robot` off, it runs without waiting for the env process.
    """
    return lambda function: Tool(function, effect, needs_robot, model)


class _CallableModule(ModuleType):
    """`from rpent import tool` gives this module, so calling the module is calling `tool`."""

    __call__ = staticmethod(tool)


sys.modules[__name__].__class__ = _CallableModule


def _plain(entry: dict[str, Any], definitions: Mapping[str, Any]) -> dict[str, Any]:
    """A schema with no titles, references or null alternatives, and its limits in words."""
    entry = {key: value for key, value in entry.items() if key != "title" and value is not None}
    options = [option for option in entry.pop("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1:
        entry = options[0] | entry
    elif options:
        entry["anyOf"] = [_plain(option, definitions) for option in options]
    if "$ref" in entry:
        definition = definitions[entry.pop("$ref").rpartition("/")[2]]
        return _plain(definition | entry, definitions)
    for key in ("items", "additionalProperties"):
        if isinstance(entry.get(key), dict):
            entry[key] = _plain(entry[key], definitions)
    if "properties" in entry:
        entry["properties"] = {k: _plain(v, definitions) for k, v in entry["properties"].items()}
    for short, standard in (("ge", "minimum"), ("le", "maximum")):
        if short in entry:
            entry[standard] = entry.pop(short)
    words = [entry.get("description", "")]
    if "minimum" in entry and "maximum" in entry:
        words.append(f"From {entry['minimum']:g} to {entry['maximum']:g}.")
    if "default" in entry:
        words.append(f"Default: {entry['default']}.")
    if any(words):
        entry["description"] = " ".join(words).strip()
    return entry
