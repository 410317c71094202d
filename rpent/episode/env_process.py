"""Starts a robot's env process, and sets a running one to a task."""

from __future__ import annotations

import shutil
from pathlib import Path

from rpent.errors import BadInput
from rpent.rpc.client import RpcClient
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.service import STARTUP_TIMEOUT_S, Service
from rpent.spec import EnvSpec, RobotOptions


def check_env_flags(options: RobotOptions) -> None:
    """Refuse an address or an interpreter that cannot work, before a run folder is created."""
    if options.env_endpoint:
        Endpoint.parse(options.env_endpoint)
    elif options.env_python and shutil.which(options.env_python) is None:
        raise BadInput(
            f"Cannot run {options.env_python}. Give --env-python the path of a Python interpreter."
        )


def start_env(spec: EnvSpec, options: RobotOptions, log: Path) -> Service:
    """Start the env process, and return at once while its task loads."""
    python = spec.python(options.env_python)
    return Service("env", spec.env_module, options.env_flags(), log, python)


def load_task(env: RpcClient, options: RobotOptions) -> None:
    """Put a simulator at the start of an episode."""
    env.call("env.load", timeout_s=STARTUP_TIMEOUT_S, watch=False, **options.load_fields())
