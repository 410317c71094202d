"""Delivers the operator's messages to the agent."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rpent.errors import Fault, Refused
from rpent.tool import Reply

if TYPE_CHECKING:
    from rpent.episode.caller import Caller
    from rpent.episode.status import EpisodeStatus


class Steering:
    """Passes messages to a hosted agent as user input, and to any other with its next result."""

    def __init__(self, episode: EpisodeStatus, *, hosted: bool) -> None:
        """`hosted` says that a planner of ours drives the episode. It may not be an agent."""
        self._episode = episode
        self._waiting: list[str] = []
        self._hear: Callable[[str], None] | None = None if hosted else self._waiting.append
        self._lock = threading.Lock()

    @property
    def heard(self) -> bool:
        """Whether there is an agent to steer."""
        return self._hear is not None and not self._episode.finished

    @contextlib.contextmanager
    def passed_to(self, hear: Callable[[str], None]) -> Iterator[None]:
        """During the block, pass each message to `hear`, on the sender's thread."""
        before, self._hear = self._hear, hear
        try:
            yield
        finally:
            self._hear = before

    def send(self, text: str) -> None:
        with self._lock:
            if self._episode.claim is not None:
                raise Refused("The agent has finished, so the message was not kept.")
            if (hear := self._hear) is None or self._episode.closed:
                raise Refused("No agent is listening, so the message was not kept.")
            self._episode.note_operator_event("message", notes=text)
            hear(text)

    def attach_to(self, reply: Reply, caller: Caller) -> Reply:
        """Add waiting messages to a reply, unless its caller has gone and would not see them."""
        if not self._waiting or caller.stop_reason == "cancelled":
            return reply
        with self._lock:
            text = "\n".join(self._waiting)
            self._waiting.clear()
        if not text:
            return reply
        with contextlib.suppress(Fault):
            self._episode.run.event("message", role="user", type="text", text=text)
        return Reply({"operator_message": text, **reply.data}, reply.images)
