"""A running tool's link to the client that called it."""

import time
from dataclasses import dataclass


@dataclass
class Caller:
    """Carries progress to the caller, and a stop to the tool. Any thread may use it."""

    wants_images: bool = True
    status: str = ""
    """What the tool is doing now, for progress messages."""
    stop_reason: str | None = None
    heard_at: float | None = None
    """When its server last had no request left to read, by `time.monotonic`."""

    def unheard_s(self) -> float:
        """How long a stop may have been waiting at the server, unread."""
        waiting = self.heard_at is not None and not self.stop_reason
        return time.monotonic() - (self.heard_at or 0.0) if waiting else 0.0

    def stop(self, reason: str) -> None:
        """End the motion before its next control step."""
        self.stop_reason = self.stop_reason or reason
