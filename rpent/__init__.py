"""Robots as MCP servers. `launch` and `connect` drive one; the other names define one.

Each name is imported when it is first used, so `import rpent` loads no other library.
"""

import importlib
from typing import TYPE_CHECKING, Any

import rpent.moved  # noqa: F401 - makes the released import paths work
from rpent.version import __version__

_EXPORTS = {
    "api.session": ("connect", "launch", "Result", "RobotSession"),
    "body": ("Gripper",),
    "episode.context": ("Context",),
    "episode.file_tools": ("FILE_TOOLS",),
    "episode.tools": ("EPISODE_TOOLS",),
    "errors": ("BadInput", "Fault", "Refused", "RpentError"),
    "geometry.camera": ("Frame",),
    "geometry.pose": ("Pose",),
    "robot": ("ArmInfo", "ArmState", "Robot", "RobotInfo", "RobotState", "Setpoint"),
    "rpc.program": ("Backend", "run_service", "service_parser"),
    "rpc.remote_robot": ("robot_methods",),
    "spec": ("EnvSpec", "RobotOptions"),
    "tool": ("Reply", "Tool", "tool"),
    "toolkit": ("Toolkit",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from rpent.api.session import Result, RobotSession, connect, launch
    from rpent.body import Gripper
    from rpent.episode.context import Context
    from rpent.episode.file_tools import FILE_TOOLS
    from rpent.episode.tools import EPISODE_TOOLS
    from rpent.errors import BadInput, Fault, Refused, RpentError
    from rpent.geometry.camera import Frame
    from rpent.geometry.pose import Pose
    from rpent.robot import ArmInfo, ArmState, Robot, RobotInfo, RobotState, Setpoint
    from rpent.rpc.program import Backend, run_service, service_parser
    from rpent.rpc.remote_robot import robot_methods
    from rpent.spec import EnvSpec, RobotOptions
    from rpent.tool import Reply, Tool, tool
    from rpent.toolkit import Toolkit

__all__ = [
    "EPISODE_TOOLS",
    "FILE_TOOLS",
    "ArmInfo",
    "ArmState",
    "Backend",
    "BadInput",
    "Context",
    "EnvSpec",
    "Fault",
    "Frame",
    "Gripper",
    "Pose",
    "Refused",
    "Reply",
    "Result",
    "Robot",
    "RobotInfo",
    "RobotOptions",
    "RobotSession",
    "RobotState",
    "RpentError",
    "Setpoint",
    "Tool",
    "Toolkit",
    "__version__",
    "connect",
    "launch",
    "robot_methods",
    "run_service",
    "service_parser",
    "tool",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rpent' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rpent.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
