"""Messages on a socket: a 4-byte big-endian length, then that many bytes."""

from __future__ import annotations

import socket

from rpent.errors import BadInput
from rpent.files.input_limits import MAX_REPLY_BYTES as MAX_REPLY_BYTES
from rpent.files.input_limits import MAX_REQUEST_BYTES as MAX_REQUEST_BYTES
from rpent.files.input_limits import MIB


def check_size(size: int, limit: int) -> None:
    if not 0 <= size <= limit:
        raise BadInput(f"The message has {size} bytes; the limit is {limit // MIB} MiB.")


def send_frame(connection: socket.socket, data: bytes) -> None:
    connection.sendall(len(data).to_bytes(4, "big") + data)


def read_frame(connection: socket.socket, limit: int) -> bytes:
    size = int.from_bytes(_read(connection, 4), "big")
    check_size(size, limit)
    return _read(connection, size)


def _read(connection: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        part = connection.recv(min(size, MIB))
        if not part:
            raise ConnectionError("the connection closed")
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
