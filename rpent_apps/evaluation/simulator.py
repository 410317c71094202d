"""A robot's verify service, which replays recorded actions apart from any episode."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.records.run import Attempt
from rpent.registry import load_robot
from rpent.rpc.client import RpcClient
from rpent.rpc.service import STARTUP_TIMEOUT_S, Service
from rpent.spec import RobotOptions

_TIMEOUT_PER_STEP_S = 1.0


@contextlib.contextmanager
def stock_simulator(robot: str, python: str | None = None) -> Iterator[RpcClient]:
    spec = load_robot(robot).get_env_spec()
    if (module := spec.verify_module) is None:
        raise BadInput(f"The {robot} robot has no stock simulator to verify its runs in.")
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        with Service("stock simulator", module, [], log, spec.python(python)) as service:
            yield service.connect()


def replayed(
    simulator: RpcClient, method: str, options: RobotOptions, attempt: Attempt
) -> dict[str, Any]:
    """Call a method of the verify service on an attempt's actions, and return its result."""
    actions = [[float(value) for value in action] for action in attempt.actions]
    timeout_s = STARTUP_TIMEOUT_S + _TIMEOUT_PER_STEP_S * len(actions)
    task = options.replay_fields(attempt.halts)
    return dict(simulator.call(method, task, actions, timeout_s=timeout_s, watch=False))
