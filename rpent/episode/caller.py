"""A running tool's link to the client that called it."""

from dataclasses import dataclass


@dataclass
class Caller:
    """Carries progress to the caller, and a stop to the tool. Any thread may use it."""

    wants_images: bool = True
    status: str = ""
    """What the tool is doing now, for progress messages."""
    stop_reason: str | None = None

    def stop(self, reason: str) -> None:
        """End the motion before its next control step."""
        self.stop_reason = self.stop_reason or reason
