"""The env process and the models that an exploration's sessions and its plan's trials share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bridges.display import Display
from rpent.episode.models import Models
from rpent.registry import RobotPackage
from rpent.rpc.client import RpcClient
from rpent.rpc.service import attach
from rpent.spec import RobotOptions
from rpent_apps.evaluation.sweep.worker import WarmEnv


@dataclass(frozen=True)
class SharedServices:
    """The running env and models of an exploration, with the robot and options they serve."""

    robot: RobotPackage
    options: RobotOptions
    env: RpcClient
    models: Models
    display: Display


@contextlib.contextmanager
def open_services(
    robot: RobotPackage, options: RobotOptions, logs: Path, display: Display
) -> Iterator[SharedServices]:
    own = WarmEnv(robot.get_env_spec(), logs / "env_server.log")
    models = Models(options.models(), logs)
    display.busy("starting the robot")
    try:
        env = attach("env", options.env_endpoint) if options.env_endpoint else own.load(options)
        yield SharedServices(robot, options, env, models, display)
    finally:
        display.idle()
        models.close()
        own.stop()
