"""The RPC server.

Methods run one at a time on the thread that calls `run`, because GL contexts and drivers belong to
one thread. `healthz` and the `immediate` methods are answered at once on other threads.
"""

from __future__ import annotations

import logging
import queue
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from rpent.errors import BadInput, Fault, RpentError, describe, kind_of, unknown
from rpent.rpc.access import SERVICE_TOKEN_VARIABLE, require_token_beyond_loopback
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.listeners import Reply, failure, listen
from rpent.version import __version__

Methods = Mapping[str, Callable[..., Any]]
_Job = tuple[dict[str, Any], "queue.SimpleQueue[Reply]"]

log = logging.getLogger(__name__)


class RpcServer:
    """Serves a table of named methods at an endpoint, until it is stopped."""

    def __init__(
        self,
        methods: Methods,
        endpoint: Endpoint,
        token: str | None = None,
        immediate: Methods | None = None,
        declares: Mapping[str, Any] | None = None,
    ) -> None:
        require_token_beyond_loopback(endpoint.host, token, SERVICE_TOKEN_VARIABLE)
        self._methods = methods
        about = {"declares": declares} if declares else {}
        self._immediate: Methods = {"healthz": lambda: _health() | about, **(immediate or {})}
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._listener = listen(endpoint, token, self._answer)
        self.endpoint = Endpoint(
            endpoint.transport, endpoint.host, self._listener.server_address[1]
        )

    def run(self) -> None:
        """Serve until `stop` or a `shutdown` call."""
        threading.Thread(target=self._listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            while job := self._jobs.get():
                request, answer = job
                answer.put(_invoke(self._methods[request["method"]], request))
        finally:
            self._listener.shutdown()
            self._listener.server_close()

    def stop(self) -> None:
        self._jobs.put(None)

    def _answer(self, request: Any) -> Reply:
        method = request.get("method") if isinstance(request, dict) else None
        if not isinstance(method, str):
            return failure(BadInput("A request is an object with method, args and kwargs."))
        if method == "shutdown":
            threading.Timer(0.05, self.stop).start()
            return {"ok": True, "result": {"ok": True}}
        if method in self._immediate:
            return _invoke(self._immediate[method], request)
        if method not in self._methods:
            return failure(unknown("method", method, [*self._methods, *self._immediate]))
        answer: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        self._jobs.put((request, answer))
        return answer.get()


def _health() -> dict[str, Any]:
    return {"status": "ok", "version": __version__, "time": time.time(), "keep_alive": True}


def _invoke(method: Callable[..., Any], request: dict[str, Any]) -> Reply:
    try:
        if time.time() > request.get("deadline", float("inf")):
            raise Fault("The call's deadline passed before it could run, so it was dropped.")
        result = method(*request.get("args") or (), **request.get("kwargs") or {})
    except RpentError as error:
        return failure(error)
    except Exception as error:  # Returned to the caller; the service keeps running.
        log.exception("%s failed", request["method"])
        reply = {"error": describe(error), "kind": kind_of(error)}
        return {"ok": False, **reply, "traceback": traceback.format_exc()}
    return {"ok": True, "result": result}
