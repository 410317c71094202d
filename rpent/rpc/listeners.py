"""The two transports of an RPC server: they check access, decode a request and send the reply."""

from __future__ import annotations

import contextlib
import pickle
import re
import socket
import socketserver
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

from rpent.errors import BadInput, Fault, Refused, RpentError, kind_of
from rpent.rpc import json_codec, pickle_codec
from rpent.rpc.access import SERVICE_TOKEN_VARIABLE, http_objection, token_matches
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.framing import MAX_REQUEST_BYTES, check_size, read_frame, send_frame

Reply = dict[str, Any]

IDLE_TIMEOUT_S = 30.0
_WRONG_TOKEN = f"The service's token is missing or wrong. Set {SERVICE_TOKEN_VARIABLE} to it."


class Listener(socketserver.ThreadingTCPServer):
    """The TCP server of an endpoint, which passes each request to `answer`."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 64

    def __init__(self, endpoint: Endpoint, token: str | None, answer: Callable[[Any], Reply]):
        self.host = endpoint.host
        self.token = token
        self.answer = answer
        self.address_family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
        handler = _HttpHandler if endpoint.transport == "http" else _SocketHandler
        super().__init__((endpoint.host, endpoint.port), handler)


def listen(endpoint: Endpoint, token: str | None, answer: Callable[[Any], Reply]) -> Listener:
    try:
        return Listener(endpoint, token, answer)
    except (OSError, OverflowError) as error:
        raise Fault(f"Cannot listen on {endpoint}: {error}. Port 0 takes a free one.") from error


def failure(error: RpentError) -> Reply:
    return {"ok": False, "error": str(error), "kind": kind_of(error), "traceback": ""}


def _encoded(reply: Reply, encode: Callable[[Any], bytes]) -> bytes:
    try:
        return encode(reply)
    except (TypeError, ValueError, AttributeError, pickle.PicklingError) as error:
        return encode(failure(Fault(f"Its result cannot be sent: {error}.")))


class _SocketHandler(socketserver.BaseRequestHandler):
    server: Listener

    def handle(self) -> None:
        self.request.settimeout(IDLE_TIMEOUT_S)
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            try:
                while True:
                    request = self._admit(read_frame(self.request, MAX_REQUEST_BYTES))
                    reply = self.server.answer(request)
                    send_frame(self.request, _encoded(reply, pickle_codec.encode))
            except BadInput as error:
                send_frame(self.request, pickle_codec.encode(failure(error)))

    def _admit(self, data: bytes) -> Any:
        token = self.server.token
        # Bytes without the token never reach the unpickler.
        if token and token.encode() not in data:
            raise Refused(_WRONG_TOKEN)
        request = pickle_codec.decode(data)
        if not token_matches(request.get("token") if isinstance(request, dict) else None, token):
            raise Refused(_WRONG_TOKEN)
        return request


class _HttpHandler(BaseHTTPRequestHandler):
    server: Listener
    timeout = IDLE_TIMEOUT_S
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        status, reply = self._outcome()
        body = _encoded(reply, json_codec.encode)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since a motion makes hundreds of requests."""

    def _outcome(self) -> tuple[int, Reply]:
        header = self.headers.get
        if objection := http_objection(self.server.host, header("Host", ""), header("Origin")):
            return 403, failure(Refused(objection))
        if not token_matches(
            header("Authorization", "").removeprefix("Bearer "), self.server.token
        ):
            return 401, failure(Refused(_WRONG_TOKEN))
        match self.command, self.path:
            case "POST", "/call":
                return 200, self._answer(lambda body: body)
            # RPent's first policy server had these two routes, and no envelope.
            case "POST", "/predict":
                return _bare(self._answer(lambda body: {"method": "predict", "kwargs": body}))
            case "GET", "/healthz":
                return _bare(self.server.answer({"method": "healthz"}))
        routes = "POST /call, GET /healthz and, for a policy, POST /predict"
        return 404, failure(BadInput(f"The routes are {routes}."))

    def _answer(self, request_from: Callable[[Any], Any]) -> Reply:
        try:
            length = self.headers.get("Content-Length", "")
            if not re.fullmatch("[0-9]{1,20}", length):
                raise BadInput("The request needs a Content-Length.")
            check_size(int(length), MAX_REQUEST_BYTES)
            return self.server.answer(request_from(json_codec.decode(self.rfile.read(int(length)))))
        except BadInput as error:
            return failure(error)
        except OSError:
            return failure(BadInput("The request's body did not arrive."))


def _bare(reply: Reply) -> tuple[int, Reply]:
    if reply["ok"]:
        return 200, reply["result"]
    return 500 if reply["kind"] == "fault" else 400, {"error": reply["error"]}
