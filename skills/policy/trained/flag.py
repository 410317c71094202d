"""Reads the value of `--skill`."""

import re
from pathlib import Path

from rpent.errors import BadInput

# Clients put the server's name in front, and allow 64 characters in all.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


def is_address(where: str) -> bool:
    return "://" in where


def split(flag: str) -> tuple[str, str]:
    """The name, and the file or address in a form that means the same from any folder."""
    name, _, where = flag.partition("=")
    if not (where and _NAME.fullmatch(name)):
        raise BadInput(
            f"--skill {flag} should be NAME=FILE, like reach=runs/reach/policy.onnx. A name is a "
            "lower-case letter, and up to 39 more of them, digits or underscores."
        )
    return name, where if is_address(where) else str(Path(where).expanduser().absolute())
