"""One episode: its env process, its run folder, and how it stands."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rpent.attempts import Attempts, Session
from rpent.contracts import NATIVE, check_memory
from rpent.env_process import check_env_flags, start_env
from rpent.errors import BadInput, Fault, Refused, RpentError, describe
from rpent.final_verdict import ExploringOperator
from rpent.memory.folder import Memory
from rpent.models import Models
from rpent.operator import Operator
from rpent.records.run import Run
from rpent.records.views import write_views
from rpent.records.writer import RunWriter
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service, attach
from rpent.spec import EnvSpec, RobotOptions
from rpent.steering import Steering

if TYPE_CHECKING:
    from rpent.context import Caller
    from rpent.observations import Observations
    from rpent.remote import RemoteRobot
    from rpent.robot import RobotInfo, RobotState

# Longer than it takes to notice a frozen service.
_MOTION_END_TIMEOUT_S = 12.0

log = logging.getLogger(__name__)


class Episode:
    """Starts the robot in the background and returns at once.

    `robot`, `info`, `state` and `observations` exist once `wait_ready` has returned.
    """

    robot: RemoteRobot
    info: RobotInfo
    state: RobotState
    observations: Observations

    def __init__(
        self,
        spec: EnvSpec,
        options: RobotOptions,
        folder: Path | None = None,
        *,
        planner: str | None = None,
        memory_dir: Path | None = None,
        env: RpcClient | None = None,
        models: Models | None = None,
        session: Session | None = None,
    ) -> None:
        """`env` is a running env process to use, already set to this task, and `models` are
        services that several episodes share. Both are left running. With a `session`, the episode
        is part of an exploration."""
        options.check()
        check_memory(options.contract, memory_dir)
        sources = options.models()
        if env is None:
            check_env_flags(options)
        self.spec = spec
        self.options = options
        self.memory_dir = memory_dir and Memory(memory_dir).root
        self.scratch: dict[str, Any] = {}
        """What skills remember from call to call."""
        self.claim: str | None = None
        self.failure: RpentError | None = None
        self.motion_lock = threading.Lock()
        self.mover: Caller | None = None
        """Who holds the motion lock."""
        self.closed = False
        self.ready = threading.Event()
        """Set when the start is over, whether or not it worked."""
        self.started = False
        """Whether the start has worked."""
        self.attempts = Attempts(self, session) if session else None
        self.operator = ExploringOperator(self, self.attempts) if self.attempts else Operator(self)
        self.steering = Steering(self, hosted=planner is not None)
        self._service: Service | None = None
        header = {"robot": spec.name, "task": options.task_fields(), "planner": planner}
        if session is not None:
            needs_reset = spec.judged_by_operator
            header["exploration"] = {"session": session.number, "needs_reset": needs_reset}
        self.run = RunWriter(folder, options.tag(), header | {"options": options.model_dump()})
        self.run.event("start")
        self.models = models or Models(sources, self.run.folder)
        self._owns_models = models is None
        if env is None and not options.env_endpoint:
            self._service = start_env(spec, options, self.run.folder / "env_server.log")
        threading.Thread(target=self._start, args=(env,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def finished(self) -> bool:
        """Whether the agent has called finish, or the episode is closed."""
        return self.closed or self.claim is not None

    @property
    def success(self) -> bool:
        if self.spec.judged_by_operator:
            return self.operator.verdict == "success"
        return self.started and (self.state.terminated or self.state.solved)

    @property
    def shown_success(self) -> bool | None:
        """What the agent may know of `success`. Whatever it can see or notice goes by this."""
        hidden = self.spec.hides_success or self.options.contract != NATIVE
        return None if hidden else self.success

    def shown(self, fault: RpentError) -> str:
        """A fault's text for the agent. A contract keeps from it the folders, which name tasks."""
        text, folder = str(fault), self.run.folder
        if self.options.contract != NATIVE:
            for above in (folder, *folder.parents[:-1]):
                text = text.replace(f"{above}/", "")
        return text

    def wait_ready(self, caller: Caller | None = None) -> None:
        """Wait for the first observation, or raise what prevented it."""
        while not self.ready.wait(0.05):
            if caller is not None:
                caller.status = "starting the robot"
                if caller.stop_reason:
                    raise Refused("The call was stopped before the robot had started.")
        if not self.started:
            raise self.failure or Fault("The episode ended before the robot had started.")

    def fail(self, error: RpentError) -> None:
        """Note a fault. From here on the robot's state is uncertain, and it may not move."""
        if self.failure is None:
            self.failure = error
            with contextlib.suppress(Fault):
                self.run.event("fault", error=str(error))

    @contextlib.contextmanager
    def noting_faults(self) -> Iterator[None]:
        """A `Fault` in the block fails the episode, and is raised on."""
        try:
            yield
        except Fault as fault:
            self.fail(fault)
            raise

    def check_no_fault(self) -> None:
        if self.failure is not None:
            raise Fault(f"Motion is off after a fault. {self.failure} Start a new run.")

    def interrupt(self, reason: str = "interrupted") -> bool:
        """Tell the running motion to end, without waiting. Returns whether there was one."""
        if (mover := self.mover) is not None:
            mover.stop(reason)
        return mover is not None

    def stop_motion(self, reason: str) -> bool:
        """The same, and wait for its record."""
        if moving := self.interrupt(reason):
            with contextlib.suppress(Refused), self.at_rest():
                pass
        return moving

    @contextlib.contextmanager
    def at_rest(self) -> Iterator[None]:
        """Wait until a motion that was told to end is over, and let none begin in the block."""
        if not self.motion_lock.acquire(timeout=_MOTION_END_TIMEOUT_S):
            raise Refused("A motion is running.")
        try:
            yield
        finally:
            self.motion_lock.release()

    def close(self) -> None:
        """Stop the robot, write the outcome and RPent's views, and end what it started."""
        if self.closed:
            return
        self.closed = True
        try:
            self.operator.settle()
            self.stop_motion("shutdown")
            self.run.event("outcome", success=self.success)
            write_views(Run(self.run.folder), self.spec)
        finally:
            if self._owns_models:
                self.models.close()
            if self._service is not None:
                self._service.stop()

    def _start(self, env: RpcClient | None) -> None:
        try:
            self.models.check_attached()
            if self._service is not None:
                env = self._service.connect()
            self._connect(env or attach("env", str(self.options.env_endpoint)))
            self.started = True
        except Exception as error:  # noqa: BLE001 - raised again to every caller of wait_ready
            if not self.closed:
                self.fail(error if isinstance(error, RpentError) else Fault(describe(error)))
        finally:
            self.ready.set()

    def _connect(self, env: RpcClient) -> None:
        # These bring in scipy, so they load only after the env process is on its way.
        from rpent.observations import Observations
        from rpent.remote import RemoteRobot

        wanted, found = self.options.task_fields(), env.call("env.get_env_meta")
        self.options.check_env(found)
        if any(found.get(name) != value for name, value in wanted.items()):
            raise BadInput(
                f"The env server at {env.endpoint} runs {found}, not {wanted}. "
                "Give its task, or start a server for yours."
            )
        self.robot = RemoteRobot(env)
        self.info = self.robot.info()
        if self.info.guarded:
            self.robot.greet()
        for warning in self.info.warnings:
            log.warning(warning)
        for action in self.robot.actions():
            self.run.action(action)
        self.state = self.robot.state()
        self.observations = Observations(self.robot, self.info, self.run)
        self.observations.record(self.state)
        self.run.event(
            "ready",
            task_language=self.info.task_language,
            cameras=self.info.cameras,
            tick_s=self.info.tick_s,
            workspace=self.info.workspace,
            versions=self.info.versions,
            env_pid=self._service.process.pid if self._service else None,
        )
