"""The fingerprint of the code and prompts that a sweep runs."""

from __future__ import annotations

import hashlib
import importlib
from pathlib import Path

from pydantic import BaseModel

from rpent.registry import load_robot
from rpent.version import PACKAGES

_SUFFIXES = (".py", ".md")


class Code(BaseModel):
    """One version of the code under which a sweep has run."""

    fingerprint: str
    rpent: str
    after_results: int
    """How many lines `results.jsonl` had when it took over."""


def fingerprint(robot: str) -> str:
    """The same wherever the code is installed. A robot from another package counts too."""
    digest = hashlib.sha256()
    own = load_robot(robot).get_env_spec().options.__module__
    for name in dict.fromkeys([*PACKAGES, own.partition(".")[0]]):
        module = importlib.import_module(name)
        root = Path(next(iter(getattr(module, "__path__", [module.__file__]))))
        files = [root, *root.rglob("*")]
        for file in sorted(file for file in files if file.suffix in _SUFFIXES):
            digest.update(f"{name}/{file.relative_to(root)}\0".encode() + file.read_bytes())
    return digest.hexdigest()[:16]
