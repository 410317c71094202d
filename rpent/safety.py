"""Whether a robot may move. The env process and the server share this state."""

from __future__ import annotations

from dataclasses import dataclass

from rpent.errors import Refused


@dataclass(frozen=True)
class Safety:
    """Whether motion is enabled, and whether a stop is latched."""

    motion_enabled: bool = True
    stopped: str | None = None
    """Why the stop is latched, if it is."""

    def check(self) -> None:
        if self.stopped:
            raise Refused(f"The robot is stopped. {self.stopped} Only the operator can clear it.")
        if not self.motion_enabled:
            raise Refused("Motion is disabled until the operator enables it, in `rpent operator`.")
