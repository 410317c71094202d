"""Reads TOML."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.input_limits import check_nesting
from rpent.records.jsonfiles import read_config_text


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_config_text(path), path)


def parse_toml(text: str, source: Path | str) -> dict[str, Any]:
    try:
        content = tomllib.loads(text)
        check_nesting(content)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{source}: not valid TOML ({error}).") from error
    return content
