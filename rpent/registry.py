"""Finds robots: the folders under `robots/`, and entry points in the group `rpent.robots`."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import inspect
import pkgutil
from typing import TYPE_CHECKING, Protocol, cast

from rpent.errors import BadInput, unknown

if TYPE_CHECKING:
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit

ENTRY_POINT_GROUP = "rpent.robots"
_PORTING = (
    "It looks written for RPent, whose Python API is not here. "
    "docs/from-rpent.md#porting-a-robot says how to port it."
)
# Subpackages of RPent's own `rpent` package that ours lacks. A robot that imports one was written
# for RPent.
_RPENT_ONLY = (
    "cli",
    "context",
    "dashboard",
    "envs",
    "planner",
    "prompt",
    "robots",
    "session",
    "tools",
    "utils",
)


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
        top, _, rest = (error.name or "").partition(".")
        foreign = top == "rpent" and rest.partition(".")[0] in _RPENT_ONLY
        problem = f"Robot {name!r} cannot be imported from {modules[name]}: {error}"
        raise BadInput(f"{problem}. {_PORTING}" if foreign else problem) from error
    if hasattr(package, "get_robot_spec") and not hasattr(package, "get_env_spec"):
        raise BadInput(f"Robot {name!r} has get_robot_spec() in {modules[name]}. {_PORTING}")
    for function in ("get_env_spec", "get_toolkit"):
        if not hasattr(package, function):
            raise BadInput(f"Robot {name!r} lacks {function}() in {modules[name]}.")
    try:
        inspect.signature(package.get_toolkit).bind()
    except TypeError:
        raise BadInput(f"Robot {name!r} wants arguments in get_toolkit(). {_PORTING}") from None
    return cast(RobotPackage, package)


def _modules() -> dict[str, str]:
    entries = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    modules = {entry.name: entry.module for entry in entries}
    built_in = importlib.util.find_spec("robots")
    for folder in pkgutil.iter_modules(built_in.submodule_search_locations if built_in else []):
        if folder.ispkg and not folder.name.startswith("_"):
            modules[folder.name] = f"robots.{folder.name}"
    return modules
