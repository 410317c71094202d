"""Reaches the env process of the cell that is to be calibrated or checked."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from robots._shared.franka.options import CellOptions
from rpent.registry import load_robot
from rpent.rpc.directory import state_dir
from rpent.rpc.remote_robot import RemoteRobot
from rpent.rpc.service import Service, attach


@contextlib.contextmanager
def connected(options: CellOptions, *flags: str) -> Iterator[RemoteRobot]:
    """Attach to the options' env server, or else start one with these further flags."""
    with contextlib.ExitStack() as stack:
        if options.env_endpoint:
            rpc = attach("env", options.env_endpoint)
            stack.callback(rpc.close)
            options.check_env(rpc.call("env.get_env_meta"))
        else:
            state_dir().mkdir(parents=True, exist_ok=True)
            module = load_robot(options.robot_name).get_env_spec().env_module
            log = state_dir() / "calibration.log"
            service = Service("env", module, [*options.env_flags(), *flags], log)
            rpc = stack.enter_context(service).connect()
        yield RemoteRobot(rpc)
