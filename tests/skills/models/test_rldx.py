"""RLDX's clients and server, where no simulator is needed."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import ValidationError

from robots.robocasa.options import RoboCasaOptions
from rpent.episode.models import Models
from rpent.errors import BadInput
from rpent.rpc import json_codec
from rpent.rpc.service import attach
from skills.models.rldx.client import RldxOverRpc
from tests.support.scripted_rldx import OFFSETS, chunk


class SessionKeeper(BaseHTTPRequestHandler):
    """RPent's later server: it wants a registered session in the envelope, and none in options."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, session = request["method"], request.get("session_id")
        results = {"vla.get_modality_config": {"video_delta_indices": OFFSETS}}
        results |= {"healthz": {"status": "ok"}, "vla.predict": chunk(close=1.0)}
        reply = {"ok": True, "result": results.get(method)}
        if method != "healthz" and session is None:
            reply = {"ok": False, "error": "requires a bound session: call session.register first"}
        elif method != "healthz":
            self.server.calls.append((method, request["args"][1:], session))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json_codec.encode(reply))


def test_a_server_that_keeps_sessions_is_given_one():
    with HTTPServer(("127.0.0.1", 0), SessionKeeper) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        policy = RldxOverRpc(attach("vla", f"127.0.0.1:{server.server_port}"))
        assert policy.frame_offsets == OFFSETS
        assert policy.infer({}, 60)[0].tolist() == [0] * 6 + [1] + [0] * 5
        server.shutdown()
    methods, arguments, sessions = zip(*server.calls, strict=True)
    assert methods == ("session.register", "vla.get_modality_config", "vla.predict")
    assert arguments[2] == [{"reset_memory": [True]}] and len(set(sessions)) == 1


def test_a_checkpoint_needs_rldxs_own_interpreter(tmp_path):
    options = RoboCasaOptions(task_name="Lift", vla_model_path=str(tmp_path))
    models = Models(options.models(), tmp_path)
    with pytest.raises(BadInput, match=r"pip install rlinf-rldx.*--vla-python"):
        models.use("vla", lambda policy: None)
    models.close()


@pytest.mark.parametrize("address", ["tcp://*:5555", "tcp://localhost", "zmq://localhost:5555"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(BadInput, match="tcp://HOST:PORT"):
        RoboCasaOptions(task_name="Lift", vla_endpoint=address).models()


def test_a_task_name_cannot_leave_the_run_folder():
    with pytest.raises(ValidationError, match="like OpenDrawer"):
        RoboCasaOptions(task_name="../Lift")
