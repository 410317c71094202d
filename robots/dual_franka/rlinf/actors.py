"""Calls an arm's controller from any thread, with a timeout. RLinf's own calls allow neither."""

from __future__ import annotations

from typing import Any

import ray
from ray.exceptions import ActorDiedError, GetTimeoutError, RayError

from robots.dual_franka.rlinf import NODE_OF
from rpent.errors import Fault


class Actor:
    """A handle on the Ray actor that is one arm's RLinf controller."""

    def __init__(self, arm: str, group: Any) -> None:
        """`group` is RLinf's group of one worker."""
        self._handle = group.worker_info_list[0].worker
        self._name = f"The {arm} arm's controller on Ray node {NODE_OF[arm]}"
        self._has_answered = False

    def call(self, method: str, *args: Any, timeout_s: float) -> Any:
        try:
            reply = ray.get(getattr(self._handle, method).remote(*args), timeout=timeout_s)
        except GetTimeoutError:
            raise Fault(f"{self._name} did not answer within {timeout_s:g} s.") from None
        except RayError as error:
            if isinstance(error, ActorDiedError) and self._has_answered:
                raise Fault(f"{self._name} has ended. Start the server again.") from error
            # Ray's message is a traceback, which ends with the cause.
            cause = str(error).strip().rpartition("\n")[2].partition(": ")[2]
            raise Fault(f"{self._name} failed: {cause.rstrip('.')}.") from error
        self._has_answered = True
        return reply
