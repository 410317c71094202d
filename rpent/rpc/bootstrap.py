"""Runs a service module in an interpreter where this project need not be installed.

Usage: `python bootstrap.py PACKAGES MODULE [FLAG ...]`, where PACKAGES is a JSON object from a
top-level package to the folder that holds it. Only those are made importable: putting a whole
site-packages on the path would hide the other environment's own numpy and simulator.
"""

from __future__ import annotations

import json
import runpy
import sys
from importlib.machinery import ModuleSpec, PathFinder


class PinnedPackages:
    """An import finder that takes each of some top-level packages from a given folder."""

    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry != __file__.rpartition("/")[0]]
    sys.meta_path.insert(0, PinnedPackages(json.loads(sys.argv.pop(1))))
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
