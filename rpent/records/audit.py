"""Reads an audit: ours, or one that an agent wrote for RPent."""

from pathlib import Path
from typing import Any

from rpent.files.jsonfiles import read_json
from rpent.records import FORMAT_VERSION


def read_audit(path: Path) -> dict[str, Any]:
    return read_json(path, FORMAT_VERSION)
