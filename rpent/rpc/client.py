"""The RPC client."""

from __future__ import annotations

import http.client
import selectors
import socket
import time
from typing import Any

from rpent.errors import BadInput, Fault, RpentError, from_kind
from rpent.rpc import json_codec, pickle_codec
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.framing import MAX_REPLY_BYTES, MAX_REQUEST_BYTES, check_size, read_frame, send_frame

DEFAULT_TIMEOUT_S = 30.0
# After this much silence the service gets a health check, and this long to answer it.
SILENCE_S = 2.0
PROBE_TIMEOUT_S = 6.0
# Below the time after which a server drops an idle connection.
_REUSE_WITHIN_S = 10.0


class RpcClient:
    """Calls one service. It is safe across threads, uses no proxy and never retries a call."""

    def __init__(self, name: str, endpoint: Endpoint, token: str | None = None) -> None:
        self.name = name
        self.endpoint = endpoint
        self.declares: dict[str, Any] = {}
        """A model's description of itself, from the handshake. RPent's servers give none."""
        self.session_id: str | None = None
        """Sent with each call, for those of RPent's servers that keep sessions."""
        self._token = token
        self._clock_offset: float | None = None
        self._keeps_alive = False
        self._idle: list[tuple[float, socket.socket]] = []

    def handshake(self) -> dict[str, Any]:
        """Check the service's health, and learn its clock's offset, for sending deadlines."""
        health = self.call("healthz", timeout_s=PROBE_TIMEOUT_S, watch=False)
        if not isinstance(health, dict) or health.get("status") != "ok":
            raise self._fault(f"is not healthy: {health!r}")
        if isinstance(health.get("time"), (int, float)):
            self._clock_offset = health["time"] - time.time()
        self._keeps_alive = bool(health.get("keep_alive"))
        self.declares = health.get("declares", {})
        return health

    def call(
        self,
        method: str,
        *args: Any,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        watch: bool = True,
        **kwargs: Any,
    ) -> Any:
        """Run `method` in the service, which drops the call if it cannot begin by `timeout_s`.

        With `watch`, a frozen service is reported within 8 s, however long the timeout is.
        """
        request: dict[str, Any] = {"method": method, "args": list(args), "kwargs": kwargs}
        if self._clock_offset is not None:
            request["deadline"] = time.time() + self._clock_offset + timeout_s
        if self.session_id:
            request["session_id"] = self.session_id
        exchange = self._over_http if self.endpoint.transport == "http" else self._over_socket
        try:
            reply = exchange(request, timeout_s, watch)
        except TimeoutError as error:
            raise self._fault(f"did not answer {method} within {timeout_s:g} s") from error
        except (OSError, http.client.HTTPException) as error:
            raise self._fault(f"cannot be reached for {method}: {error}") from error
        if not isinstance(reply, dict) or "ok" not in reply:
            raise self._fault(f"gave a reply to {method} that is not an RPC envelope")
        if reply["ok"]:
            return reply.get("result")
        failure = from_kind(reply.get("kind"), str(reply.get("error")))
        if isinstance(failure, Fault):
            raise self._fault(f"failed in {method}: {failure}")
        raise failure

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def _over_socket(self, request: dict[str, Any], timeout_s: float, watch: bool) -> Any:
        data = pickle_codec.encode({**request, "token": self._token} if self._token else request)
        check_size(len(data), MAX_REQUEST_BYTES)
        connection = self._reuse() or self._connect()
        try:
            send_frame(connection, data)
            self._await_reply(connection, timeout_s, watch)
            reply = pickle_codec.decode(read_frame(connection, MAX_REPLY_BYTES))
        except BaseException as error:
            connection.close()
            if isinstance(error, BadInput):
                raise self._fault(f"did not reply in the socket format: {error}") from error
            raise
        if self._keeps_alive:
            self._idle.append((time.monotonic(), connection))
        else:
            connection.close()
        return reply

    def _over_http(self, request: dict[str, Any], timeout_s: float, watch: bool) -> Any:
        data = json_codec.encode(request)
        check_size(len(data), MAX_REQUEST_BYTES)
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        connection = http.client.HTTPConnection(self.endpoint.host, self.endpoint.port)
        connection.sock = self._connect()
        try:
            connection.request("POST", "/call", data, headers)
            self._await_reply(connection.sock, timeout_s, watch)
            return json_codec.decode(connection.getresponse().read(MAX_REPLY_BYTES))
        except BadInput as error:
            raise self._fault(f"did not reply in the HTTP format: {error}") from error
        finally:
            connection.close()

    def _connect(self) -> socket.socket:
        address = (self.endpoint.host, self.endpoint.port)
        connection = socket.create_connection(address, PROBE_TIMEOUT_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def _reuse(self) -> socket.socket | None:
        try:
            since, connection = self._idle.pop()
        except IndexError:
            return None
        if time.monotonic() - since < _REUSE_WITHIN_S:
            return connection
        connection.close()
        return None

    def _await_reply(self, connection: socket.socket, timeout_s: float, watch: bool) -> None:
        deadline = time.monotonic() + timeout_s
        with selectors.PollSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            while not selector.select(min(SILENCE_S, max(0.0, deadline - time.monotonic()))):
                if time.monotonic() >= deadline:
                    raise TimeoutError
                if watch and not self._lives() and not selector.select(0):
                    raise self._fault("has stopped answering")

    def _lives(self) -> bool:
        try:
            self.call("healthz", timeout_s=PROBE_TIMEOUT_S, watch=False)
        except RpentError:
            return False
        return True

    def _fault(self, what: str) -> Fault:
        return Fault(f"The {self.name} service at {self.endpoint} {what.removesuffix('.')}.")
