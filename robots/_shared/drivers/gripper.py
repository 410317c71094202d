"""Polls and commands a gripper in the background, and notices when it is stuck."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from robots._shared.cell.names import SINGLE_ARM
from rpent.errors import Fault, describe

HOME_COMMAND = "rpent dual_franka home-grippers --robot-config FILE"

_POLL_S = 0.02
_TRAVEL_TIMEOUT_S = 4.0
_WORTH_MOVING_M, _UNMOVED_M = 0.005, 0.001

log = logging.getLogger(__name__)


def home_command(arm: str) -> str:
    """The command that homes this arm's gripper, to be quoted in a fault's message."""
    return HOME_COMMAND.replace("dual_", "") if arm == SINGLE_ARM else HOME_COMMAND


class Gripper(Protocol):
    """A gripper driver. Opening it moves nothing. A `Fault`'s text follows "The left gripper"."""

    max_opening: float

    def sense(self) -> tuple[float, bool]:
        """The gap in metres, and whether the last command is still under way."""

    def command(self, opening: float) -> None:
        """Begin to move to this gap. 0 squeezes."""

    def reset(self) -> None:
        """Reconnect, and forget any unfinished command, without moving."""

    def home(self) -> None:
        """Close and open the fingers fully, so that the gripper learns its range."""


@dataclass(frozen=True)
class _Travel:
    start: float
    goal: float
    began_s: float


class GripperMonitor:
    """Runs a gripper's commands in order on a thread, and latches faults. Any thread may call."""

    def __init__(self, name: str, gripper: Gripper, clock: Callable[[], float]) -> None:
        self._name, self.gripper, self._clock = name, gripper, clock
        self.opening = 0.0
        self.fault: str | None = None
        self._goals: list[float] = []
        self._travel: _Travel | None = None
        self._device = threading.Lock()
        self._closed = threading.Event()
        self._tend()
        self._tender = threading.Thread(target=self._keep_tending, daemon=True)
        self._tender.start()

    @property
    def busy(self) -> bool:
        return bool(self._goals)

    def command(self, opening: float) -> None:
        if self.fault is None:
            self._goals.append(opening)

    def recover(self) -> None:
        if self.fault is not None:
            self._afresh(self.gripper.reset)

    def home(self) -> None:
        self._afresh(self.gripper.home)

    def close(self) -> None:
        self._closed.set()
        self._tender.join(0.5)

    def _afresh(self, action: Callable[[], None]) -> None:
        with self._device:
            try:
                action()
            except Fault as fault:
                raise Fault(f"The {self._name} gripper {fault}") from fault
            self.fault, self._travel, self._goals = None, None, []
        self._tend()

    def _keep_tending(self) -> None:
        while not self._closed.wait(_POLL_S):
            self._tend()

    def _tend(self) -> None:
        with self._device:
            try:
                self.opening, under_way = self.gripper.sense()
                if self._travel is not None:
                    self._follow(self._travel, under_way)
                elif self._goals:
                    self._travel = _Travel(self.opening, self._goals[0], self._clock())
                    self.gripper.command(self._goals[0])
            except Exception as error:  # noqa: BLE001 - a gripper in doubt stops the robot
                if self.fault is None:
                    self.fault = f"The {self._name} gripper {describe(error)}"
                    log.error(self.fault)
                self._travel, self._goals = None, []

    def _follow(self, travel: _Travel, under_way: bool) -> None:
        if under_way and self._clock() - travel.began_s < _TRAVEL_TIMEOUT_S:
            return
        # Fingers that will not close may rest on an object, unless they are wide open.
        wide_open = travel.start > self.gripper.max_opening - _UNMOVED_M
        way = travel.goal - travel.start
        free = way > _WORTH_MOVING_M or (wide_open and way < -_WORTH_MOVING_M)
        if under_way or (free and abs(self.opening - travel.start) < _UNMOVED_M):
            raise Fault(
                f"is stuck at a gap of {self.opening:.3f} m, on its way from {travel.start:.3f} "
                f"to {travel.goal:.3f}. Free its fingers."
            )
        self._travel = None
        del self._goals[0]
