"""The `Context` through which a running tool reaches the robot, its cameras and its models."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from typing import TYPE_CHECKING, Any, TypeVar

from rpent.episode.caller import Caller
from rpent.errors import BadInput, ModelFault, Refused, Stopped
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array
from rpent.robot import Prediction, RobotInfo, RobotState, Setpoint

if TYPE_CHECKING:
    from rpent.episode.episode import Episode

T = TypeVar("T")
_POLL_S = 0.05
# A twin runs a control step in about this time.
_TWIN_LAG_S = 0.02
# A flood of requests may slow a motion to a step in this time.
_LONGEST_WAIT_S = 2.0


class Context:
    """The only way from a tool to the robot: it honours stops and logs every action."""

    def __init__(self, episode: Episode, caller: Caller, *, may_move: bool = False) -> None:
        self.episode = episode
        self.caller = caller
        self.ticks = 0
        """Control steps that this call has run."""
        self.peak_force = 0.0
        """The greatest force on any arm in those steps."""
        self.touched: str | None = None
        """The link that it acted on, if that was not a hand."""
        self.moved = False
        """Whether a command may have reached the robot."""
        self._may_move = may_move
        self._paused_at = 0

    @property
    def info(self) -> RobotInfo:
        return self.episode.info

    @property
    def state(self) -> RobotState:
        return self.episode.state

    def arm_name(self, arm: str | None) -> str:
        names = list(self.info.arms)
        if arm is None and len(names) > 1:
            raise BadInput(f"Say which arm: {' or '.join(names)}.")
        return arm or names[0]

    def camera_name(self, camera: str | None) -> str:
        return camera or self.info.cameras[0]

    def frame(self, camera: str | None = None, step: int = -1) -> Frame:
        """A recorded step's frame. Inside a motion, ask before the first tick."""
        return self.episode.observations.frame(self.camera_name(camera), step)

    def look(self, camera: str | None = None) -> Frame:
        """A frame of the present moment, for use in mid-motion. It is not recorded."""
        name = self.camera_name(camera)
        return self.episode.observations.look(name) if self.moved else self.frame(name)

    def check_path(self, arm: str, goal: Pose) -> None:
        """Refuse a straight move before it begins, if the env's safety layer would end it."""
        if self.info.guarded:
            with self._heeding_stops():
                self.episode.robot.check_path(arm, goal)

    def predict(
        self, arm: str, joints: Array, moves: Sequence[tuple[Pose, Any]], opening: float
    ) -> Prediction:
        """Ask the robot's model what some straight moves would do. A stop ends the planning."""
        with self._heeding_stops():
            return self.episode.robot.predict(arm, joints, moves, opening)

    def pause(self) -> None:
        """Hold the arms between two moves: looking and planning can outlast a watchdog."""
        # An env server of release 0.1.0 has neither a body nor this method.
        if self._paused_at < self.ticks and self.info.guarded and self.info.has_body:
            self.episode.robot.pause()
            self._paused_at = self.ticks

    def has_model(self, name: str) -> bool:
        return name in self.episode.models

    def use_model(self, name: str, call: Callable[[Any], T]) -> T:
        """Give the model's client to `call`, starting its service first if need be.

        A stop ends the wait at once, and the reply is then dropped. `call` runs on another
        thread, so it must not touch the robot. Its `Fault` becomes a `ModelFault`.
        """
        reply: futures.Future[T] = futures.Future()
        connected = threading.Event()

        def ask(client: Any) -> T:
            connected.set()
            return call(client)

        def work() -> None:
            try:
                reply.set_result(self.episode.models.use(name, ask))
            except Exception as error:  # noqa: BLE001 - raised again below
                reply.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        before, self.caller.status = self.caller.status, f"waiting for the {name} model"
        while not futures.wait([reply], _POLL_S).done:
            with self._heeding_stops():
                if self.moved and self.info.guarded:
                    self.episode.robot.heartbeat()
        self.caller.status = before
        # A service that refuses to start, as over a bad checkpoint, has failed too.
        never_started = self.has_model(name) and not connected.is_set()
        if isinstance(error := reply.exception(), ModelFault) or never_started:
            self.episode.run.event("model_fault", model=name, error=str(error))
        return reply.result()

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        """Run one control step. Raises `Stopped` if the motion must end."""
        return self.advance(lambda: self.episode.robot.tick(setpoints))

    def act(self, action: Array) -> RobotState:
        """Like `tick`, with one of the robot's native actions."""
        return self.advance(lambda: self.episode.robot.act(action))

    def advance(self, command: Callable[[], RobotState]) -> RobotState:
        """Like `tick`, with any command that runs one control step."""
        if not self._may_move:
            raise TypeError('only a @tool("moves") may move the robot')
        self._let_stops_arrive()
        with self._heeding_stops():
            if not self.moved:
                self.episode.operator.void("the robot moved")
                self.episode.observations.leave()
                self.moved = True
            state = self.episode.state = command()
        self.ticks += 1
        self.episode.observations.advance()
        for arm in state.arms.values():
            if arm.felt > self.peak_force:
                self.peak_force, self.touched = arm.felt, arm.touching
        if state.action is not None:
            self.episode.run.action(state.action)
        if state.stopped:
            self.caller.stop("safety_stop")
            raise Stopped(str(self.caller.stop_reason))
        if state.terminated or state.truncated:
            self.caller.stop("task_solved" if state.terminated else "out_of_steps")
            raise Stopped("task_solved" if state.terminated else "out_of_steps")
        return state

    def _let_stops_arrive(self) -> None:
        """Hold a guarded robot while the server is behind with its requests. One may be a stop."""
        if not self.info.guarded:
            return
        lag_s = _TWIN_LAG_S if self.episode.options.simulated() else self.info.tick_s
        deadline = time.monotonic() + _LONGEST_WAIT_S * self.info.has_body
        while self.caller.unheard_s() > lag_s and time.monotonic() < deadline:
            self.pause()
            time.sleep(_TWIN_LAG_S / 5)

    @contextlib.contextmanager
    def _heeding_stops(self) -> Iterator[None]:
        """Raise `Stopped` after a stop, also when the env got the stop first and so refuses the
        command."""
        if self.caller.stop_reason:
            raise Stopped(self.caller.stop_reason)
        try:
            yield
        except Refused:
            if self.ticks and self.info.guarded and self.episode.robot.safety().stopped:
                self.caller.stop("safety_stop")
            if self.caller.stop_reason:
                raise Stopped(self.caller.stop_reason) from None
            raise
