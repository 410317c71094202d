"""Reads YAML or JSON as people save it, into a model. An error names the line, key and cause."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from rpent.errors import BadInput
from rpent.records.jsonfiles import read_text

Model = TypeVar("Model", bound=BaseModel)

_SHOWN_PROBLEMS = 4
_MERGE_KEY = "<<"
_CODE_FENCE = re.compile(r"^```.*", re.MULTILINE)
_JSON_START = re.compile(r"(\s|//.*\n)*\{")
_JSON_COMMENT = re.compile(r"^ *//.*", re.MULTILINE)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the model to convert: YAML reads the serial 0123 as 83."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != _MERGE_KEY:
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _kind in ("int", "float", "bool", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)


def read_yaml(path: Path, model: type[Model]) -> Model:
    text = _CODE_FENCE.sub("", read_text(path).replace("\N{NO-BREAK SPACE}", " "))
    kind = "JSON" if _JSON_START.match(text) else "YAML"
    if kind == "JSON":
        # JSON is YAML, but for its tabs and the comments that people add.
        text = _JSON_COMMENT.sub("", text.replace("\t", " "))
    try:
        content = yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f"{path}, line {mark.line + 1}" if mark else path
        advice = " Indent with spaces, not tabs." * ("\\t" in str(problem))
        raise BadInput(f"{where}: not valid {kind} ({problem}).{advice}") from error
    if not isinstance(content, dict):
        needed = [name for name, field in model.model_fields.items() if field.is_required()]
        raise BadInput(f"{path}: expected {', '.join(needed) or 'keys with values'} at the top.")
    try:
        return model.model_validate(_without_blanks(content), context={"folder": path.parent})
    except ValidationError as error:
        root: Any = yaml.compose(text, _TextLoader)
        problems = [_explain(root, problem) for problem in error.errors()[:_SHOWN_PROBLEMS]]
        raise BadInput(f"{path}, {' '.join(problems)}") from None


def _without_blanks(content: Any) -> Any:
    """A key with nothing after it counts as left out."""
    if not isinstance(content, dict):
        return content
    return {key: _without_blanks(value) for key, value in content.items() if value is not None}


def _explain(root: yaml.Node, problem: Mapping[str, Any]) -> str:
    keys = [key for key in problem["loc"] if key != "[key]"]
    reasons = {"missing": "is missing", "extra_forbidden": "is not a known key"}
    reason = reasons.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    if problem["type"] not in reasons and isinstance(problem["input"], str):
        reason += f", not {problem['input']!r}"
    name = ".".join(map(str, keys)) + ": " * bool(keys)
    return f"line {_line(root, keys)}: {name}{reason.replace('Input should', 'should')}."


def _line(node: yaml.Node, keys: Sequence[Any]) -> int:
    """The line of the deepest of these nested keys that the file has."""
    line = node.start_mark.line
    for key in keys:
        if isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for name, value in node.value:
                if name.value == key:
                    line, node = name.start_mark.line, value
    return int(line) + 1
