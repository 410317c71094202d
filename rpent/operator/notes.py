"""Delivers the note on an operator's answer to an agent that has stopped waiting for it."""

from __future__ import annotations

import contextlib
import threading
from typing import TYPE_CHECKING, Any

from rpent.errors import Fault
from rpent.tool import Reply

if TYPE_CHECKING:
    from rpent.episode.caller import Caller
    from rpent.episode.status import EpisodeStatus


class Notes:
    """The notes that the agent has not had yet. The record says when it gets each."""

    def __init__(self, episode: EpisodeStatus) -> None:
        self._episode = episode
        self._waiting: dict[str | None, dict[str, Any]] = {}
        self._lock = threading.Lock()

    def add(self, request_id: str | None, answer: str, note: str) -> None:
        """`request_id` is None for an abort that answers no request."""
        if note:
            with self._lock:
                entry = {"request_id": request_id, "answer": answer, "notes": note}
                self._waiting[request_id] = entry
                self._record(request_id, delivered=False)

    def delivered(self, request_id: str | None) -> dict[str, Any] | None:
        """Take a note off the list, because a result carries it. Returns it if it was there."""
        with self._lock:
            if entry := self._waiting.pop(request_id, None):
                self._record(request_id, delivered=True)
        return entry

    def attach_to(self, reply: Reply, caller: Caller) -> Reply:
        """Add the waiting notes to a reply, unless its caller has gone and would not see them."""
        if caller.stop_reason == "cancelled":
            return reply
        answers = list(filter(None, map(self.delivered, list(self._waiting))))
        return (
            Reply({"operator_answers": answers, **reply.data}, reply.images) if answers else reply
        )

    def _record(self, request_id: str | None, *, delivered: bool) -> None:
        with contextlib.suppress(Fault):
            self._episode.run.event("note", request_id=request_id, delivered=delivered)
