"""Calls RLDX-1's own server: ZeroMQ requests in msgpack, with arrays as .npy bytes."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np
import zmq
from numpy.lib import format as npy

from rpent.errors import BadInput, Fault
from rpent.files.input_limits import MAX_REPLY_BYTES
from rpent.rpc.access import SERVICE_TOKEN_VARIABLE
from rpent.rpc.arrays import array_from_bytes
from skills.models import msgpack_codec


class ZeromqClient:
    """A ZeroMQ client that connects anew for each call, so no late reply answers a later one."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._token = os.environ.get(SERVICE_TOKEN_VARIABLE)

    def call(self, endpoint: str, data: Mapping[str, Any], timeout_s: float) -> Any:
        request = {"endpoint": endpoint, "data": data}
        if self._token:
            request["api_token"] = self._token
        message = self._exchange(endpoint, msgpack.packb(request, default=_packed), timeout_s)
        try:
            reply = msgpack_codec.decode(message, _unpacked)
        except BadInput as error:
            raise self._fault(f"did not reply to {endpoint} in RLDX's format") from error
        if isinstance(reply, dict) and "error" in reply:
            raise self._fault(f"failed in {endpoint}: {reply['error']}")
        return reply

    def _exchange(self, endpoint: str, request: bytes, timeout_s: float) -> bytes:
        # ZeroMQ hides a lost connection from its user, and only a monitor is told.
        lost = zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_DISCONNECTED
        with (
            zmq.Context() as context,
            context.socket(zmq.REQ) as socket,
            socket.get_monitor_socket(lost) as losses,
        ):
            socket.linger, socket.ipv6 = 0, "[" in self.address
            socket.maxmsgsize = MAX_REPLY_BYTES
            try:
                socket.connect(self.address)
            except zmq.ZMQError as error:
                raise self._fault(f"cannot be reached: {error.strerror}") from error
            socket.send(request)
            poller = zmq.Poller()
            for each in (socket, losses):
                poller.register(each, zmq.POLLIN)
            ready = dict(poller.poll(round(1000 * timeout_s)))
            if socket in ready:
                return socket.recv()
        if ready:
            raise self._fault(f"cannot be reached for {endpoint}")
        raise self._fault(f"did not answer {endpoint} within {timeout_s:g} s")

    def _fault(self, what: str) -> Fault:
        return Fault(f"The vla service at {self.address} {what.removesuffix('.')}.")


def _packed(array: np.ndarray[Any, Any]) -> dict[str, Any]:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": buffer.getvalue()}


def _unpacked(entry: dict[str, Any]) -> Any:
    if "__ndarray_class__" in entry:
        return _array(io.BytesIO(entry["as_npy"]))
    return entry["as_json"] if "__ModalityConfig_class__" in entry else entry


def _array(file: io.BytesIO) -> np.ndarray[Any, Any]:
    """Read a .npy array. `np.load` would allocate whatever shape the header claims."""
    old = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    return array_from_bytes(file.read(), dtype.str, shape, fortran)
