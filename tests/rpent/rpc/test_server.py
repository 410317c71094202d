import contextlib
import http.client
import json
import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rpent.errors import BadInput, Fault, Refused
from rpent.rpc.client import RpcClient
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.framing import MAX_REQUEST_BYTES, read_frame
from rpent.rpc.server import RpcServer

TOKEN = "a-token-for-tests"


def refuse():
    raise Refused("Not now.")


METHODS = {
    "echo": lambda *args, **kwargs: [list(args), kwargs],
    "refuse": refuse,
    "crash": lambda: 1 / 0,
    "unsendable": threading.Lock,
}


@pytest.fixture(params=["http", "socket"])
def transport(request):
    return request.param


@contextlib.contextmanager
def running(transport, token=None, methods=METHODS):
    server = RpcServer(methods, Endpoint(transport, "127.0.0.1", 0), token)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    client = RpcClient("test", server.endpoint, token)
    try:
        client.handshake()
        yield client
    finally:
        client.close()
        server.stop()
        thread.join()


def post(client, body=b'{"method": "healthz"}', path="/call", headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", client.endpoint.port, timeout=30)
    with contextlib.closing(connection):
        connection.request("POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def exchange(client, data):
    with socket.create_connection(("127.0.0.1", client.endpoint.port), 30) as connection:
        connection.sendall(data)
        return pickle.loads(read_frame(connection, 2**20))


def test_arguments_and_arrays_go_both_ways(transport):
    image = np.arange(512 * 512 * 3).astype(np.uint8).reshape(512, 512, 3)
    with running(transport, TOKEN) as client:
        args, kwargs = client.call("echo", 1, "二", image=image)
    assert args == [1, "二"]
    assert np.array_equal(kwargs["image"], image)


@pytest.mark.parametrize(
    ("method", "error", "words"),
    [
        ("refuse", Refused, "^Not now.$"),
        ("crash", Fault, "test service .* ZeroDivisionError"),
        ("ecko", BadInput, "Did you mean 'echo'"),
        ("unsendable", Fault, "result cannot be sent"),
    ],
)
def test_errors_keep_their_kind_and_the_service_lives_on(transport, method, error, words):
    with running(transport) as client:
        with pytest.raises(error, match=words):
            client.call(method)
        assert client.call("echo") == [[], {}]


def test_rpents_http_envelope():
    with running("http") as client:
        request = b'{"method": "echo", "args": [1], "kwargs": {"a": 2}}'
        assert post(client, request) == (200, {"ok": True, "result": [[1], {"a": 2}]})
        status, reply = post(client, b'{"method": "crash"}')
        assert (status, reply["ok"]) == (200, False)
        assert "ZeroDivisionError" in reply["traceback"]
        assert post(client)[1]["result"]["status"] == "ok"
        assert post(client, path="/healthz")[0] == 404
        for body in (b"", b"[]", b"{", b'{"method": 3}', b'{"method": "echo", "args": 3}'):
            assert post(client, body)[1]["ok"] is False


def test_rpents_socket_envelope():
    request = pickle.dumps({"method": "echo", "args": (1,), "kwargs": {}})
    with running("socket") as client:
        reply = exchange(client, len(request).to_bytes(4, "big") + request)
    assert reply == {"ok": True, "result": [[1], {}]}


@pytest.mark.parametrize("given", [None, "wrong", TOKEN + "x"])
def test_nothing_runs_without_the_token(transport, given):
    ran = []
    with running(transport, TOKEN, {"note": ran.append}) as client:
        for method in ("note", "healthz", "shutdown"):
            with pytest.raises(Refused, match="RPENT_SERVICE_TOKEN"):
                RpcClient("test", client.endpoint, given).call(method, "stranger")
        client.call("note", "owner")
    assert ran == ["owner"]


def test_listening_beyond_loopback_needs_a_token(transport):
    with pytest.raises(BadInput, match="needs a token"):
        RpcServer({}, Endpoint(transport, "0.0.0.0", 0))


def test_foreign_web_pages_are_turned_away():
    with running("http") as client:
        own = f"localhost:{client.endpoint.port}"
        assert post(client, headers={"Host": own, "Origin": f"http://{own}"})[0] == 200
        for headers in ({"Host": "a.test"}, {"Origin": "http://a.test"}, {"Origin": "null"}):
            assert post(client, headers=headers)[0] == 403


def test_an_oversized_request_is_refused_by_both_sides(transport):
    size = MAX_REQUEST_BYTES + 1
    with running(transport) as client:
        with pytest.raises(BadInput, match="limit is 64 MiB"):
            client.call("echo", "x" * size)
        if transport == "http":
            reply = post(client, b"", headers={"Content-Length": str(size)})[1]
        else:
            reply = exchange(client, size.to_bytes(4, "big"))
    assert "limit is 64 MiB" in reply["error"]


def test_a_length_that_is_no_size_is_refused():
    with running("http") as client:
        reply = post(client, b"", headers={"Content-Length": "9" * 5000})[1]
    assert "needs a Content-Length" in reply["error"]


def test_a_clock_in_another_form_is_passed_over(monkeypatch):
    monkeypatch.setattr("rpent.rpc.server._health", lambda: {"status": "ok", "time": "noon"})
    with running("http") as client:
        assert client.call("echo", 1) == [[1], {}]


def test_a_call_that_timed_out_never_runs_later(transport):
    busy, go, ran = threading.Event(), threading.Event(), []
    methods = {"block": lambda: busy.set() or go.wait(60), "note": ran.append}
    with running(transport, methods=methods) as client, ThreadPoolExecutor() as pool:
        blocked = pool.submit(client.call, "block")
        busy.wait(60)
        with pytest.raises(Fault, match=r"did not answer note within 0\.2 s"):
            client.call("note", "late", timeout_s=0.2)
        assert client.call("healthz")["status"] == "ok"
        go.set()
        assert blocked.result()
        client.call("note", "in time")
    assert ran == ["in time"]


def test_a_slow_method_is_not_taken_for_a_frozen_service(transport, monkeypatch):
    monkeypatch.setattr("rpent.rpc.client.SILENCE_S", 0.05)
    with running(transport, methods={"slow": lambda: threading.Event().wait(0.4)}) as client:
        assert client.call("slow") is False


def test_the_wrong_transport_is_a_fault_that_names_the_service():
    with running("socket") as client:
        wrong = RpcClient("test", Endpoint("http", "127.0.0.1", client.endpoint.port))
        with pytest.raises(Fault, match="test service"):
            wrong.handshake()


def test_a_port_in_use_is_named(transport):
    with running(transport) as client, pytest.raises(Fault, match="Port 0 takes a free one"):
        RpcServer({}, client.endpoint)


def test_addresses():
    assert str(Endpoint.parse(" localhost:80 ")) == "http://localhost:80"
    assert str(Endpoint.parse("socket://[::1]:80")) == "socket://[::1]:80"
    for text in ("", "localhost", "ftp://localhost:1", "localhost:99999", "[::1:80"):
        with pytest.raises(BadInput, match="HOST:PORT"):
            Endpoint.parse(text)


def test_a_fault_keeps_the_dots_in_a_path():
    def load():
        raise Fault("Cannot read ../weights.")

    with running("socket", methods={"load": load}) as client, pytest.raises(Fault) as caught:
        client.call("load")
    assert str(caught.value).endswith("failed in load: Cannot read ../weights.")
