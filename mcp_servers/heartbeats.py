"""Checks that an operator's client still runs. A suspended process keeps its connection open."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import Field

from rpent.arguments import Number, between
from rpent.episode.caller import Caller
from rpent.errors import Fault
from rpent.operator.operator import Operator
from rpent.tool import Tool

WatchId = Annotated[str, Field(min_length=1, max_length=64)]
Timeout = Annotated[Number, between(0.1, 600)]

POLL_S = 0.05
_SILENT = "The operator's console or dashboard stopped sending its heartbeat."


class Watch:
    """One call of `attend` or `keep_watch`. With no id, it needs no heartbeat."""

    def __init__(self, watch_id: str | None, timeout_s: float) -> None:
        self.id = watch_id
        self.heard_at = time.monotonic()
        self._timeout_s = timeout_s if watch_id else math.inf

    def keep(self, operator: Operator, over: Callable[[], object]) -> None:
        """Attend until `over()`. If heartbeats cease, stop the robot and wait for the next one."""
        while not over():
            with operator.attending():
                while not (over() or self._silent):
                    time.sleep(POLL_S)
            if not over():
                with contextlib.suppress(Fault):
                    operator.stop_unattended(_SILENT)
            while self._silent and not over():
                time.sleep(POLL_S)

    @property
    def _silent(self) -> bool:
        return time.monotonic() - self.heard_at > self._timeout_s


_WATCHES: list[Watch] = []


@contextlib.contextmanager
def watch(watch_id: str | None, timeout_s: float) -> Iterator[Watch]:
    _WATCHES.append(current := Watch(watch_id, timeout_s))
    try:
        yield current
    finally:
        _WATCHES.remove(current)


def heartbeat(caller: Caller, watch_id: WatchId) -> dict[str, Any]:
    """Show that your client is still running. `watching` says whether a call has this id.

    Args:
        watch_id: The id that you gave to attend or keep_watch.
    """
    own = [each for each in list(_WATCHES) if each.id == watch_id]
    for each in own:
        each.heard_at = time.monotonic()
    return {"watching": bool(own)}


HEARTBEAT = Tool(heartbeat, "writes")
