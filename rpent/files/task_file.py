"""A task that the user wrote. Env processes import this, so it needs no library."""

import hashlib
from dataclasses import dataclass


@dataclass(frozen=True)
class TaskFile:
    """The file as it was when the episode's flags were read, so that later edits change nothing."""

    name: str
    """Without its folder and its suffix."""
    text: str

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()
