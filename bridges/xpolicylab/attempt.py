"""Runs one evaluated episode: a fresh agent, on a robot whose `Plant` is the evaluator."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bridges.display import Display
from bridges.planners.flags import PlannerFlags
from bridges.runner import Interrupted, run_episode
from bridges.xpolicylab.exchange import Exchange
from bridges.xpolicylab.services import Services
from bridges.xpolicylab.wire import Observation
from rpent.errors import Fault, RpentError, describe
from rpent.registry import RobotPackage
from rpent.rpc.access import new_token
from rpent.rpc.client import RpcClient
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.remote_robot import robot_methods
from rpent.rpc.server import RpcServer
from rpent.spec import RobotOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    """What the episodes of one evaluation share."""

    robot: RobotPackage
    options: RobotOptions
    flags: PlannerFlags
    services: Services
    max_wall_seconds: float


class Attempt:
    """The thread that runs the agent for one of the evaluator's episodes."""

    def __init__(
        self, setup: Setup, first: Observation, trace: Path, after: Attempt | None
    ) -> None:
        """Start the thread. Its agent waits until `after` has written its records."""
        self.exchange = Exchange(first)
        self.error: RpentError | None = None
        """What ended the agent early, if it was not the evaluator or the clock."""
        self._setup = setup
        self._trace = trace
        self._before = after
        self._clock = threading.Timer(setup.max_wall_seconds, self._run_out)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._clock.daemon = True
        self._clock.start()
        self._thread.start()

    def wait(self, timeout_s: float | None = None) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        setup, error = self._setup, None
        try:
            if self._before is not None:
                self._before.wait()
                self._before = None
            setup.services.wait_loaded()
            with self._env() as env:
                error = run_episode(
                    setup.robot,
                    setup.options,
                    setup.flags,
                    self._trace,
                    display=Display(spinner=False),
                    env=env,
                    models=setup.services.models,
                    end=self.exchange.ended,
                ).error
        except Exception as raised:  # noqa: BLE001 - the evaluator must never wait on a dead thread
            error = raised if isinstance(raised, RpentError) else Fault(describe(raised))
        finally:
            if error is not None and not isinstance(error, Interrupted):
                log.warning("%s ended early, and the arms hold. %s", self._trace.name, error)
                self.error = error
            self._clock.cancel()
            self.exchange.end()

    def _run_out(self) -> None:
        if not self.exchange.ended.is_set():
            log.warning("%s has used its max_wall_seconds, and the arms hold.", self._trace.name)
            self.exchange.end()

    @contextlib.contextmanager
    def _env(self) -> Iterator[RpcClient]:
        """Serve the robot over RPC from a thread, as an env process would."""
        on_plant = self._setup.robot.get_env_spec().on_plant
        assert on_plant is not None
        robot, token = on_plant(self.exchange), new_token()
        # The evaluator may take any time over a step, so only the episode's timer ends one.
        info = replace(robot.info(), step_timeout_s=2 * self._setup.max_wall_seconds)
        methods = robot_methods(lambda: robot)
        methods |= {"robot.info": lambda: asdict(info)}
        methods |= {"env.get_env_meta": self._setup.options.task_fields}
        server = RpcServer(methods, Endpoint("socket", "127.0.0.1", 0), token)
        threading.Thread(target=server.run, daemon=True).start()
        try:
            with contextlib.closing(RpcClient("env", server.endpoint, token)) as client:
                client.handshake()
                yield client
        finally:
            server.stop()
