"""One episode: its env process, its run folder, and its status."""

from __future__ import annotations

import logging
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rpent.contracts import NATIVE, check_memory
from rpent.episode.attempts import Attempts, Session
from rpent.episode.env_process import check_env_flags, start_env
from rpent.episode.models import Models
from rpent.episode.status import EpisodeStatus
from rpent.errors import BadInput, Fault, Refused, RpentError, describe
from rpent.files.jsonfiles import write_whole
from rpent.memory.folder import Memory
from rpent.operator.final_verdict import ExploringOperator
from rpent.operator.operator import Operator
from rpent.operator.steering import Steering
from rpent.records import GROUND_TRUTH
from rpent.records.run import Run
from rpent.records.views import write_views
from rpent.records.writer import RunWriter
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service, attach
from rpent.spec import EnvSpec, RobotOptions

if TYPE_CHECKING:
    from rpent.episode.caller import Caller

log = logging.getLogger(__name__)


class Episode(EpisodeStatus):
    """A running episode. Creating it starts the robot in the background, and returns at once.

    `robot`, `info`, `state` and `observations` exist once `wait_ready` has returned.
    """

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
        sweep: str | None = None,
    ) -> None:
        """`env` is a running env process to use, already set to this task, and `models` are
        services that several episodes share. Both are left running. With a `session`, the episode
        is part of an exploration."""
        options.check()
        check_memory(options.contract, memory_dir)
        if options.depth_noise and not options.simulated():
            raise BadInput("--depth-noise is for simulated robots. A real camera has its own.")
        sources = options.models()
        if env is None:
            check_env_flags(options)
        super().__init__(spec)
        self.options = options
        self.memory_dir = memory_dir and Memory(memory_dir).root
        self.scratch: dict[str, Any] = {}
        """What skills remember from call to call."""
        self.ready = threading.Event()
        """Set when the start is over, whether or not it worked."""
        self.attempts = Attempts(self, session) if session else None
        self.operator = ExploringOperator(self, self.attempts) if self.attempts else Operator(self)
        self.steering = Steering(self, hosted=planner is not None)
        self._service: Service | None = None
        header = {"robot": spec.name, "task": options.task_fields(), "planner": planner}
        if sweep is not None:
            header["sweep"] = sweep
        if session is not None:
            needs_reset = spec.judged_by_operator
            header["exploration"] = {"session": session.number, "needs_reset": needs_reset}
        if (own := options.task_file) is not None:
            kept = f"{own.name}.{options.task_file_flag}"
            header["kept"] = {str(options.task_file_flag): kept}
        self.run = RunWriter(folder, options.tag(), header | {"options": options.model_dump()})
        if own is not None:
            write_whole(self.run.folder / GROUND_TRUTH / kept, own.text)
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
    def success(self) -> bool:
        if self.spec.judged_by_operator:
            return self.operator.verdict == "success"
        return self.started and (self.state.terminated or self.state.solved)

    @property
    def shown_success(self) -> bool | None:
        """`success`, or None if it is hidden. All that the agent can see must use this."""
        hidden = self.spec.hides_success or self.options.contract != NATIVE
        return None if hidden else self.success

    def shown(self, fault: RpentError) -> str:
        """A fault's text for the agent. Under a contract it omits folders, which name tasks."""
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

    def close(self) -> None:
        """Stop the robot, write the outcome and RPent's views, and end what it started."""
        if self.closed:
            return
        self.closed = True
        try:
            self.operator.settle()
            self.stop_motion("shutdown")
            self.run.event("outcome", success=self.success)
            self.recorded = True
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
        from rpent.episode.observations import Observations
        from rpent.rpc.remote_robot import RemoteRobot

        wanted, found = self.options.task_fields(), env.call("env.get_env_meta")
        self.options.check_env(found)
        ending_differs = bool(found.get("until_finish")) == self.options.ends_when_solved()
        if ending_differs or any(found.get(name) != value for name, value in wanted.items()):
            raise BadInput(
                f"The env server at {env.endpoint} runs {found}, not {wanted}. "
                "Give its task, or start a server for yours."
            )
        noisy = self.options.depth_noise is not None
        self.robot = RemoteRobot(env, self.options.own_instruction, noisy_depth=noisy)
        self.info = self.robot.info()
        if self.info.guarded:
            self.robot.greet()
        for warning in self.info.warnings:
            log.warning(warning)
        for action in self.robot.actions():
            self.run.action(action)
        self.state = self.robot.state()
        self.observations = Observations(
            self.robot, self.info, self.run, simulated=self.options.simulated()
        )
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
