"""Reads TOML 1.1, as Codex does. Python's own parser knows only 1.0."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import tomli

from rpent.errors import BadInput
from rpent.files.input_limits import MAX_DEPTH, check_depth, check_nesting
from rpent.files.jsonfiles import read_config_text

_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
# The parser takes gigabytes for a dotted key of some thousand parts.
_DEEP_KEY = re.compile(rf"^[ \t]*+\[*+(?:{_KEY_PART}){{{MAX_DEPTH}}}", re.MULTILINE)


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_config_text(path), path)


def parse_toml(text: str, source: Path | str) -> dict[str, Any]:
    try:
        if _DEEP_KEY.search(text):
            check_depth(MAX_DEPTH + 1)
        content = tomli.loads(text)
        check_nesting(content)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{source}: not valid TOML ({error}).") from error
    return content
