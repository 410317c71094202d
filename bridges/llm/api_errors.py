"""The ways in which a request of the API loop fails, the same for every provider."""

from __future__ import annotations

import contextlib
import email.utils
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from agents import Usage


@dataclass(eq=False)
class RequestFailed(Exception):
    """The provider gave no reply. `status` is None if it could not be reached."""

    status: int | None
    detail: str
    headers: Mapping[str, str] = field(default_factory=dict)

    def retry_after_s(self) -> float:
        """The wait that the provider asks for, in milliseconds, seconds or as a date. Or 0."""
        with contextlib.suppress(KeyError, ValueError):
            return float(self.headers["retry-after-ms"]) / 1000
        with contextlib.suppress(KeyError, ValueError):
            return float(self.headers["retry-after"])
        with contextlib.suppress(KeyError, ValueError):
            date = email.utils.parsedate_to_datetime(self.headers["retry-after"])
            return date.timestamp() - time.time()
        return 0.0


@dataclass(eq=False)
class UnusableReply(Exception):
    """A reply that is paid for, but whose tool calls must not run."""

    usage: Usage
    detail: str = ""


class ReplyCut(UnusableReply):
    """The reply reached its limit of tokens."""


class ContextFull(UnusableReply):
    """The reply reached the end of the model's context."""


class ReplyRefused(UnusableReply):
    """The model, or its provider's filter, refused."""
