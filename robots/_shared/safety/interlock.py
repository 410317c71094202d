"""Whether a rig may move at all: the enable switch, the latched stop and the watchdog."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

from robots._shared.drivers.rig import Rig
from rpent.errors import Fault
from rpent.safety import Safety

log = logging.getLogger(__name__)

# How long the server may look and plan in mid-motion, while the arms are held.
_LONGEST_PAUSE_S = 30.0


class Interlock:
    """A rig's enable switch, stop and watchdog. `stop` and `safety` are safe during a step."""

    def __init__(self, rig: Rig, watchdog_s: float) -> None:
        self._rig = rig
        self._watchdog_s = watchdog_s
        self._enabled = rig.simulated
        self._stopped: str | None = None
        self._stops = 0
        self._silent_since: float | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self.in_motion = False
        """Whether the server has begun a motion and not yet ended it."""
        self.paused = False
        """Whether the arms have been held since the last control step."""
        threading.Thread(target=self._watch, daemon=True).start()

    def safety(self) -> Safety:
        return Safety(self._enabled, self._stopped)

    def greet(self) -> None:
        """Note a new server. Hardware is disabled until that server's operator enables it."""
        self._enabled = self._rig.simulated

    def enable(self) -> None:
        self._enabled = True

    def stop(self, reason: str) -> None:
        """Latch the stop, then hold the arms. The first reason given is kept."""
        with self._lock:
            self._stopped = self._stopped or reason
            self._stops += 1
        try:
            self._rig.hold()
        except Fault:
            log.exception("The rig did not confirm the stop")
            raise

    def pause(self) -> None:
        """Hold the arms, so that the watchdog can wait longer for the next control step."""
        with self.serving():
            try:
                if self.in_motion and not self.paused:
                    self._rig.hold()
                    self.paused = True
            except Fault as fault:
                with contextlib.suppress(Fault):
                    self.stop(str(fault))

    def clear(self) -> None:
        """Recover the devices and clear the stop, unless another stop arrives meanwhile."""
        stops = self._stops
        self._rig.recover()
        with self._lock:
            if stops == self._stops:
                self._stopped = None

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Pause the watchdog while a request from the server is being handled."""
        self._silent_since = None
        try:
            yield
        finally:
            self._silent_since = time.monotonic()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(self._watchdog_s / 10):
            since = self._silent_since
            patience = max(self._watchdog_s, _LONGEST_PAUSE_S * self.paused)
            if self.in_motion and since and time.monotonic() - since > patience:
                self.in_motion = False
                with contextlib.suppress(Fault):
                    self.stop(
                        f"The server was silent in mid-motion for more than watchdog_s, "
                        f"{self._watchdog_s:g} s."
                    )
