"""The websocket client, against a server that fails on cue. `make openpi-parity` uses openpi's."""

import contextlib
import queue
import socket
import threading

import msgpack
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from rpent.errors import BadInput, Fault
from skills.models.contract import DUAL_FRANKA, LIBERO
from skills.models.openpi import OpenPiPolicy
from tests.support.libero import DEMO, served
from tests.support.pi05 import observation
from tests.support.processes import PATIENCE_S

SEEN = observation("libero")


def wire(array):
    layout = {b"dtype": array.dtype.str, b"shape": list(array.shape)}
    return {b"__ndarray__": True, b"data": array.tobytes(), **layout}


def chunk(value):
    milliseconds = {b"__npgeneric__": True, b"data": 4.0, b"dtype": "<f8"}
    actions = wire(np.full((10, 7), float(value)))
    return msgpack.packb({"actions": actions, "policy_timing": {"infer_ms": milliseconds}})


class Scripted:
    """Answers each request with the next of `replies`, and waits if there is none yet."""

    def __init__(self, metadata):
        self.metadata, self.replies = metadata, queue.Queue()
        self.requests, self.connections = queue.Queue(), []

    def handle(self, connection):
        self.connections.append(connection)
        with contextlib.suppress(ConnectionClosed):
            connection.send(msgpack.packb(self.metadata))
            for request in connection:
                replies = self.replies
                self.requests.put(msgpack.unpackb(request))
                if (reply := replies.get(timeout=PATIENCE_S)) is None:
                    return
                connection.send(reply)
                if isinstance(reply, str):
                    connection.close(1011)

    def policy(self, contract=LIBERO):
        return OpenPiPolicy(self.address, contract, PATIENCE_S)


@contextlib.contextmanager
def openpi(metadata=None, **settings):
    script = Scripted(metadata or {})
    with serve(script.handle, "127.0.0.1", 0, max_size=None, **settings) as server:
        script.address = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield script


def test_the_request_has_openpis_names_and_arrays(monkeypatch):
    monkeypatch.setenv("OPENPI_API_KEY", "dummy")
    monkeypatch.setenv("ws_proxy", "not a proxy")
    with openpi() as server, contextlib.closing(server.policy()) as policy:
        for value in (1, 2):
            server.replies.put(chunk(value))
            np.testing.assert_array_equal(policy.infer(SEEN, PATIENCE_S), np.full((10, 7), value))
        assert server.requests.get() == {
            "observation/image": wire(SEEN["main_images"]),
            "observation/wrist_image": wire(SEEN["wrist_images"]),
            "observation/state": wire(SEEN["states"]),
            "prompt": SEEN["task_descriptions"],
        }
        (connection,) = server.connections
        assert connection.request.headers["Authorization"] == "Api-Key dummy"


async def test_a_ws_endpoint_wins_over_a_checkpoint_and_drives_libero(libero_env, tmp_path):
    with openpi() as server:
        flags = {"vla_endpoint": server.address, "vla_model_path": str(tmp_path)}
        server.replies.put(chunk(0.1))
        async with served(libero_env, tmp_path / "run", DEMO.model_copy(update=flags)) as robot:
            result = await robot.result("pi0_doubled", prompt="open it", max_chunks=1)
    assert (result["steps_used"], result["stop_reason"]) == (5, "max_chunks")
    request = server.requests.get()
    assert request["prompt"] == "open it"
    assert request["observation/image"][b"shape"] == [256, 256, 3]


def test_metadata_that_names_another_robot_is_refused():
    with openpi({"model": "pi0_fast", "action_dim": 7, "reset_pose": [0, 1]}) as server:
        server.policy(LIBERO).close()
        with pytest.raises(BadInput, match="its action_dim is 7, not 20"):
            server.policy(DUAL_FRANKA)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("Traceback:\n  File x\nKeyError: 'state'\n", "failed: KeyError: 'state'"),
        (b"\xc1", "not reply in openpi's format"),
        (msgpack.packb([1]), "not reply in openpi's format"),
        (msgpack.packb({"actions": wire(np.array([None]))}), "must hold numbers"),
        (msgpack.packb({"action": 1}), r"replied with \['action'\], but no actions"),
    ],
    ids=["traceback", "not msgpack", "a list", "objects", "no actions"],
)
def test_a_bad_reply_is_a_fault_and_the_next_call_works(reply, message):
    with openpi() as server, contextlib.closing(server.policy()) as policy:
        server.replies.put(reply)
        with pytest.raises(Fault, match=message):
            policy.infer(SEEN, PATIENCE_S)
        server.replies.put(chunk(3))
        assert policy.infer(SEEN, PATIENCE_S)[0, 0] == 3


def test_a_late_reply_never_answers_the_next_request():
    with openpi() as server, contextlib.closing(server.policy()) as policy:
        with pytest.raises(Fault, match="did not answer within 1 s"):
            policy.infer(SEEN, 1)
        server.requests.get(timeout=PATIENCE_S)
        server.replies.put(chunk(1))
        server.replies = queue.Queue()
        server.replies.put(chunk(2))
        assert policy.infer(SEEN, PATIENCE_S)[0, 0] == 2


def test_a_dropped_connection_is_made_again_once():
    with openpi() as server, contextlib.closing(server.policy()) as policy:
        server.connections[0].close()
        server.replies.put(chunk(1))
        assert policy.infer(SEEN, PATIENCE_S)[0, 0] == 1
        server.replies.put(None)
        server.replies.put(None)
        with pytest.raises(Fault, match="cannot be reached"):
            policy.infer(SEEN, PATIENCE_S)
        assert len(server.connections) == 3


def test_a_server_that_stops_reading_cannot_block_the_request():
    with openpi() as server, contextlib.closing(server.policy()) as policy:
        late = pytest.raises(Fault, match="did not answer within 1 s")
        with server.connections[0].recv_flow_control, late:
            policy.infer(SEEN | {"main_images": np.zeros(40_000_000, np.uint8)}, 1)


def test_a_silent_a_dead_and_a_malformed_address():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"ws://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(Fault, match=f"{address} cannot be reached"):
            OpenPiPolicy(address, LIBERO, PATIENCE_S)
        silent.listen()
        with pytest.raises(Fault, match=r"did not answer within 0.2 s"):
            OpenPiPolicy(address, LIBERO, 0.2)
    for address in ("ws://", "ws://127.0.0.1:port"):
        with pytest.raises(BadInput, match="Write ws://HOST:PORT"):
            OpenPiPolicy(address, LIBERO, 1)
