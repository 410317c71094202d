"""The Franka Hand as a `Gripper`."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import franky

from robots._shared.drivers.franky_arm import plainly
from robots._shared.drivers.gripper import HOME_COMMAND
from rpent.errors import Fault

_SPEED_M_S = 0.1
_WEAKEST_N, _STRONGEST_N = 30.0, 70.0
_HOMED_ABOVE_M = 0.01


class FrankaHand:
    """The driver of a Franka Hand, reached at its arm's IP address."""

    max_opening = 0.08

    def __init__(self, ip: str, force: float, home_command: str = HOME_COMMAND) -> None:
        self._home_command = home_command
        self._ip = ip
        self._force_n = _WEAKEST_N + force * (_STRONGEST_N - _WEAKEST_N)
        self._hand: Any = None
        self._mover: threading.Thread | None = None
        self.reset()

    def sense(self) -> tuple[float, bool]:
        under_way = self._under_way()
        with self._linked():
            state = self._hand.state
        if state.max_width < _HOMED_ABOVE_M:
            raise Fault(f"is not homed. Empty it, and run `{self._home_command}`.")
        self.max_opening = state.max_width
        return max(0.0, state.width), under_way

    def command(self, opening: float) -> None:
        # Our own thread, as franky's asynchronous calls wait for the one before, even if stuck.
        self._mover = threading.Thread(target=self._move, args=(self._hand, opening), daemon=True)
        self._mover.start()

    def reset(self) -> None:
        if self._hand is None:
            try:
                self._hand = franky.Gripper(self._ip)
            except franky.Exception as error:
                raise Fault(f"at {self._ip} cannot be reached ({plainly(error)}).") from None
        elif self._under_way():
            with self._linked():
                self._hand.stop()
        self._mover = None

    def home(self) -> None:
        with self._linked():
            if not self._hand.homing():
                raise Fault("could not be homed. Free its fingers.")

    def _under_way(self) -> bool:
        return self._mover is not None and self._mover.is_alive()

    def _move(self, hand: Any, opening: float) -> None:
        """Move the fingers. Blocked ones raise an error, which is ignored: the gap decides."""
        with contextlib.suppress(franky.Exception):
            if opening > 0:
                hand.move(min(opening, self.max_opening), _SPEED_M_S)
            else:
                # libfranka lets go if a grasp ends outside its tolerance, so allow any width.
                hand.grasp(0.0, _SPEED_M_S, self._force_n, self.max_opening, self.max_opening)

    @contextlib.contextmanager
    def _linked(self) -> Iterator[None]:
        if self._hand is None:
            raise Fault("has lost its link. Check the cable.")
        try:
            yield
        except franky.NetworkException as error:
            self._hand = None
            raise Fault(f"has lost its link ({plainly(error)}). Check the cable.") from None
        except franky.Exception as error:
            raise Fault(f"has failed ({plainly(error)}).") from None
