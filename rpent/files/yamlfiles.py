"""Reads YAML as people save it. An error names the line, the key and the cause.

YAML guesses what a bare word is, and reads the serial 0123 as 83 and the time 12:30 as 750. So each
reader here chooses how such a word is converted.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from yaml.parser import ParserError
from yaml.scanner import ScannerError

from rpent.errors import BadInput
from rpent.files.input_limits import MAX_YAML_VALUES, check_count, check_depth
from rpent.files.jsonfiles import check_version, read_config_text
from rpent.files.validation import Keys, Model, explain

Guess = Callable[[yaml.ScalarNode], Any]
"""Converts a bare word that looks like a number, a boolean or a date."""

INTEGER = re.compile(r"[-+]?(?>\d+)$", re.ASCII)
NUMBER = re.compile(r"[-+]?(?>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)$", re.ASCII)

_TAG = "tag:yaml.org,2002:"
_GUESSED = {_TAG + kind for kind in ("int", "float", "bool", "timestamp")}
_CODE_FENCE = re.compile(r"^```.*", re.MULTILINE)
_JSON_START = re.compile(r"(\s|//.*\n)*+\{")
_JSON_COMMENT = re.compile(r"^ *//.*", re.MULTILINE)

log = logging.getLogger(__name__)


def read_yaml(path: Path, model: type[Model], newest: int | None = None) -> Model:
    """A YAML or JSON file as a `model`, whose field types decide how each word is converted.

    A key with nothing after it counts as left out. `newest` is the last known `format_version`.
    """
    content, root = _read(path, lambda node: node.value)
    if not isinstance(content, dict):
        needed = [name for name, field in model.model_fields.items() if field.is_required()]
        raise BadInput(f"{path}: expected {', '.join(needed) or 'keys with values'} at the top.")
    content = _without_blanks(content)
    if newest is not None:
        check_version(content, path, newest)
    try:
        return model.model_validate(content, context={"folder": path.parent})
    except ValidationError as error:
        raise BadInput(f"{path}, {explain(error, functools.partial(_line, root))}") from None


def load_yaml(path: Path) -> dict[str, Any]:
    """A YAML or JSON file that no model describes, with its words read by `as_meant`."""
    content, _ = _read(path, as_meant)
    if not isinstance(content, dict):
        raise BadInput(f"{path}: expected keys with values at the top.")
    return content


def parse_yaml(text: str, source: Path | str, guess: Guess, *, may_repeat: bool = False) -> Any:
    """YAML that is not a whole file. With `may_repeat`, a repeated key is only warned of."""
    return _parse(text, source, guess, "YAML", may_repeat)[0]


def as_meant(node: yaml.ScalarNode) -> Any:
    """Convert a word as meant: 1e-3 is a number, 010 ten, `no` false, 12:30 and dates text."""
    if ":" in node.value or node.tag == _TAG + "timestamp":
        return node.value
    if node.tag == _TAG + "int":
        with contextlib.suppress(ValueError):
            return int(node.value)
    return yaml.constructor.SafeConstructor().construct_object(node)


def as_written(node: yaml.ScalarNode) -> Any:
    """Keep a word as text unless it converts without loss: 3 and true do, 1.10 and no do not."""
    with contextlib.suppress(ValueError):
        value = yaml.constructor.SafeConstructor().construct_object(node)
        if str(value).lower() == node.value.lower():
            return value
    return node.value


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str, guess: Guess, on_repeat: Callable[[yaml.Node], None]) -> None:
        super().__init__(text)
        self._guess, self._on_repeat = guess, on_repeat
        self._depth = self._deepest = self._count = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}
        """Each parsed node's count of values and depth, which count again for each alias."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        count, deepest, is_alias = self._count, self._deepest, self.check_event(yaml.AliasEvent)
        check_depth(self._depth)
        self._deepest = self._depth
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._extents[node] = self._count - count + 1, self._deepest - self._depth
            self._check_keys(node)
        elif node not in self._extents:
            raise ValueError("an alias stands inside what it names")
        values, depth = self._extents[node]
        self._count, self._deepest = count + values, max(deepest, self._depth + depth)
        check_count(self._count, MAX_YAML_VALUES)
        check_depth(self._deepest)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode) and node.tag in _GUESSED:
            return self._guess(node)
        return super().construct_object(node, deep)

    def _check_keys(self, node: yaml.Node) -> None:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                if key.value in seen:
                    self._on_repeat(key)
                seen.add(key.value)


# PyYAML leaves 08, 1e-3 and -.5 as text.
_Loader.add_implicit_resolver(_TAG + "int", INTEGER, None)
_Loader.add_implicit_resolver(_TAG + "float", NUMBER, None)


def _read(path: Path, guess: Guess) -> tuple[Any, Any]:
    text = _CODE_FENCE.sub("", read_config_text(path))
    if not _JSON_START.match(text):
        return _parse(text, path, guess, "YAML")
    # JSON is YAML, but for its tabs and the comments that people add.
    return _parse(_JSON_COMMENT.sub("", text.replace("\t", " ")), path, guess, "JSON")


def _parse(
    text: str, source: Path | str, guess: Guess, kind: str, may_repeat: bool = False
) -> tuple[Any, Any]:
    """The parsed content, and its root node, which has the line numbers."""

    def on_repeat(key: yaml.Node) -> None:
        problem = f"{key.value} is given twice"
        if not may_repeat:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        log.warning("%s, line %d: %s. The last counts.", source, key.start_mark.line + 1, problem)

    try:
        loader = _Loader(text.replace("\N{NO-BREAK SPACE}", " "), guess, on_repeat)
        root = loader.get_single_node()
        return root and loader.construct_document(root), root
    # PyYAML lets the errors of int(), chr() and its own tables through.
    except (yaml.YAMLError, ValueError, LookupError, OverflowError, AttributeError) as error:
        mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", error))
        where = f"{source}, line {mark.line + 1}" if mark else source
        raise BadInput(
            f"{where}: not valid {kind} ({problem:.200}).{_advice(error, kind)}"
        ) from error


def _advice(error: Exception, kind: str) -> str:
    if kind == "JSON" or not isinstance(error, ScannerError | ParserError):
        return ""
    if "\\t" in str(error.problem):
        return " Indent with spaces, not tabs."
    return " Check the indentation, and put text that has a colon or other signs in quotes."


def _without_blanks(content: Any) -> Any:
    if not isinstance(content, dict):
        return content
    return {key: _without_blanks(value) for key, value in content.items() if value is not None}


def _line(node: yaml.Node, keys: Keys) -> int:
    """The line of the deepest of these nested keys that the file has."""
    line = node.start_mark.line
    for key in keys:
        if isinstance(node, yaml.SequenceNode) and key in range(len(node.value)):
            node = node.value[key]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for name, value in node.value:
                if name.value == key:
                    line, node = name.start_mark.line, value
    return int(line) + 1
