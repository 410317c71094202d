"""The client of openpi's websocket server, through which any openpi policy drives a robot."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from rpent.errors import BadInput, Fault
from rpent.files.input_limits import MAX_REPLY_BYTES
from rpent.rpc.arrays import array_from_bytes
from skills.models import msgpack_codec
from skills.models.contract import Contract, Observation

T = TypeVar("T")

KEY_VARIABLE = "OPENPI_API_KEY"
_NAMES = {
    "main_images": "observation/image",
    "wrist_images": "observation/wrist_image",
    "extra_view_images": "observation/extra_view_image",
    "states": "observation/state",
    "task_descriptions": "prompt",
}
# The keys of a server's metadata that are checked. The others are free-form.
_CHECKED = ("embodiment", "action_dim", "action_convention")


def checked_address(address: str) -> str:
    try:
        parse_uri(address)
    except (InvalidURI, ValueError):
        raise BadInput(f"{address!r} is not an address. Write ws://HOST:PORT.") from None
    return address


class OpenPiPolicy:
    """A `Policy` at an openpi server. A failed call disconnects, so no late reply is used."""

    def __init__(self, address: str, contract: Contract, timeout_s: float) -> None:
        """Connect, and wait up to `timeout_s` for the server's metadata."""
        self._address = checked_address(address)
        self._contract = contract
        self._connection: ClientConnection | None = None
        self._closing = contextlib.ExitStack()
        self._within(timeout_s, self._open)

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        named = {_NAMES.get(key, key): value for key, value in observation.items()}
        request = msgpack.packb(named, default=_packed)
        reply = self._within(timeout_s, lambda deadline: self._ask(request, deadline))
        if "actions" not in reply:
            raise self._fault(f"replied with {list(reply)}, but no actions")
        return reply["actions"]

    def reset(self) -> None:
        """Do nothing, since openpi's protocol has no reset."""

    def close(self) -> None:
        self._connection = None
        self._closing.close()

    def _ask(self, request: bytes, deadline: float) -> dict[str, Any]:
        if self._connection is not None:
            try:
                return self._exchange(self._connection, request, deadline)
            except ConnectionClosed:
                # The server may have restarted. A retry is safe, since inference moves nothing.
                self.close()
        return self._exchange(self._open(deadline), request, deadline)

    def _open(self, deadline: float) -> ClientConnection:
        key = os.environ.get(KEY_VARIABLE)
        connecting = connect(
            self._address,
            additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
            proxy=None,
            compression=None,
            max_size=MAX_REPLY_BYTES,
            open_timeout=_left(deadline),
            # The server answers no ping while it infers.
            ping_interval=None,
        )
        self._connection = connection = self._closing.enter_context(connecting)
        self._closing.callback(_cut, connection)
        metadata = self._receive(connection, deadline)
        declared = {key: metadata[key] for key in _CHECKED if key in metadata}
        self._contract.check(declared, self._address)
        return connection

    def _exchange(
        self, connection: ClientConnection, request: bytes, deadline: float
    ) -> dict[str, Any]:
        with _cut_at(deadline, connection):
            connection.send(request)
        return self._receive(connection, deadline)

    def _receive(self, connection: ClientConnection, deadline: float) -> dict[str, Any]:
        message = connection.recv(_left(deadline))
        if isinstance(message, str):
            raise self._fault(f"failed: {_last_line(message)}")
        try:
            reply = msgpack_codec.decode(message, _unpacked)
        except BadInput as error:
            raise self._fault(f"did not reply in openpi's format: {error}") from error
        if not isinstance(reply, dict):
            raise self._fault(f"did not reply in openpi's format: {reply!r:.60}")
        return reply

    def _within(self, timeout_s: float, step: Callable[[float], T]) -> T:
        deadline = time.monotonic() + timeout_s
        try:
            return step(deadline)
        except BaseException as error:
            self.close()
            if not isinstance(error, OSError | WebSocketException):
                raise
            if time.monotonic() >= deadline:
                raise self._fault(f"did not answer within {timeout_s:g} s") from error
            raise self._fault(f"cannot be reached: {error}") from error

    def _fault(self, what: str) -> Fault:
        return Fault(f"The openpi server at {self._address} {what.removesuffix('.')}.")


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


@contextlib.contextmanager
def _cut_at(deadline: float, connection: ClientConnection) -> Iterator[None]:
    """Cut the connection at the deadline, since `send` has no timeout of its own."""
    timer = threading.Timer(_left(deadline), _cut, [connection])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _cut(connection: ClientConnection) -> None:
    """Skip the closing handshake, for which a busy server would keep us waiting."""
    with contextlib.suppress(OSError):
        connection.socket.shutdown(socket.SHUT_RDWR)


def _last_line(traceback: str) -> str:
    return traceback.strip().rpartition("\n")[2][:400]


def _packed(array: Any) -> dict[bytes, Any]:
    array = np.asarray(array)
    layout = {b"dtype": array.dtype.str, b"shape": array.shape}
    return {b"__ndarray__": True, b"data": array.tobytes(), **layout}


def _unpacked(entry: dict[Any, Any]) -> Any:
    if b"__ndarray__" in entry:
        return array_from_bytes(entry[b"data"], entry[b"dtype"], entry[b"shape"])
    return entry[b"data"] if b"__npgeneric__" in entry else entry
