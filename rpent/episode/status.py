"""The state of an episode, which its operator, its attempts and its tools all share."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rpent.errors import Fault, Refused, RpentError
from rpent.files.jsonfiles import write_json
from rpent.records import FORMAT_VERSION

if TYPE_CHECKING:
    from rpent.episode.caller import Caller
    from rpent.episode.observations import Observations
    from rpent.records.writer import RunWriter
    from rpent.robot import RobotInfo, RobotState
    from rpent.rpc.remote_robot import RemoteRobot
    from rpent.spec import EnvSpec

EVENTS_FILE = "operator_events.json"
# Longer than it takes to notice a frozen service.
_MOTION_END_TIMEOUT_S = 12.0


class EpisodeStatus:
    """The robot, the records, the motion lock and any fault. `Episode` starts and ends them."""

    run: RunWriter
    robot: RemoteRobot
    info: RobotInfo
    state: RobotState
    observations: Observations

    def __init__(self, spec: EnvSpec) -> None:
        self.spec = spec
        self.claim: str | None = None
        self.failure: RpentError | None = None
        self.motion_lock = threading.Lock()
        self.mover: Caller | None = None
        """Who holds the motion lock."""
        self.program: Caller | None = None
        """Who runs a program. Between its motions, no other caller may move the robot."""
        self.closed = False
        self.recorded = False
        """Whether the outcome is written. The env process then ends, which is no fault."""
        self.started = False
        """Whether the robot has started successfully."""
        self.attempt = 1
        self._operator_events: list[dict[str, Any]] = []
        self._noting = threading.Lock()

    @property
    def finished(self) -> bool:
        """Whether the agent has called finish, or the episode is closed."""
        return self.closed or self.claim is not None

    def fail(self, error: RpentError) -> None:
        """Note a fault. From here on the robot's state is uncertain, and it may not move."""
        if self.failure is None and not self.recorded:
            self.failure = error
            with contextlib.suppress(Fault):
                self.run.event("fault", error=str(error))

    @contextlib.contextmanager
    def noting_faults(self) -> Iterator[None]:
        """A `Fault` in the block fails the episode, and is then raised again."""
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
        callers = [each for each in (self.mover, self.program) if each is not None]
        for caller in callers:
            caller.stop(reason)
        return bool(callers)

    def stop_motion(self, reason: str) -> bool:
        """Like `interrupt`, and wait until the motion's step is recorded."""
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

    def note_operator_event(self, kind: str, **fields: Any) -> None:
        """Log an event with the latest step, in `events.jsonl` and in RPent's own file."""
        with self._noting:
            step = self.observations.latest if self.started else None
            event = {"kind": kind, "attempt": self.attempt, "step": step, **fields}
            self.run.event("operator", **event)
            stamp = {"format_version": FORMAT_VERSION, "timestamp": round(time.time(), 3)}
            self._operator_events.append(stamp | event)
            write_json(self.run.folder / EVENTS_FILE, self._operator_events)
