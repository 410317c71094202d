"""Finds robots: the folders under `robots/`, and entry points in the group `rpent.robots`."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import pkgutil
from typing import TYPE_CHECKING, Protocol, cast

from rpent.errors import BadInput, unknown

if TYPE_CHECKING:
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit

ENTRY_POINT_GROUP = "rpent.robots"


class RobotPackage(Protocol):
    """The two functions that a robot's package must define."""

    def get_env_spec(self) -> EnvSpec: ...

    def get_toolkit(self) -> Toolkit: ...


def robot_names() -> list[str]:
    return sorted(_modules())


def load_robot(name: str) -> RobotPackage:
    modules = _modules()
    if name not in modules:
        raise unknown("robot", name, sorted(modules))
    try:
        package = importlib.import_module(modules[name])
    except ImportError as error:
        raise BadInput(
            f"Robot {name!r} cannot be imported from {modules[name]}: {error}"
        ) from error
    for function in ("get_env_spec", "get_toolkit"):
        if not hasattr(package, function):
            raise BadInput(f"Robot {name!r} lacks {function}() in {modules[name]}.")
    return cast(RobotPackage, package)


def _modules() -> dict[str, str]:
    entries = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    modules = {entry.name: entry.module for entry in entries}
    built_in = importlib.util.find_spec("robots")
    for folder in pkgutil.iter_modules(built_in.submodule_search_locations if built_in else []):
        if folder.ispkg and not folder.name.startswith("_"):
            modules[folder.name] = f"robots.{folder.name}"
    return modules
