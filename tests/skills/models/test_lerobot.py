"""The client of LeRobot's policy server, against a scripted one on real Zenoh."""

import json
import socket

import msgpack
import numpy as np
import pytest
import zenoh

from rpent.errors import BadInput, Fault
from skills.models.contract import LIBERO
from skills.models.lerobot import LeRobotPolicy, parse_address

ROOT = "lerobot/inference/v1/deployments/act"
SESSION = f"{ROOT}/instances/i/sessions/s"
CHUNK = np.arange(35, dtype="float32").reshape(5, 7)
SEEN = {
    "main_images": np.zeros((256, 256, 3), np.uint8),
    "wrist_images": np.ones((256, 256, 3), np.uint8),
    "states": np.arange(8.0),
    "task_descriptions": "stir",
}


class Server:
    def __init__(self, session, port):
        self.address, self.session = f"lerobot://127.0.0.1:{port}/act", session
        self.heard, self.mood, self.side = [], "well", 256
        self._declared = [
            session.declare_queryable(f"{ROOT}/**", self._answer),
            session.declare_subscriber(f"{SESSION}/obs", self._act),
        ]

    def _reply(self, payload, kind, body):
        self.heard.append(asked := msgpack.unpackb(payload.to_bytes()))
        if self.mood == "busy" and asked["message_type"] != "describe":
            kind, body = "error", {"code": "busy", "message": "Another client is connected"}
        return msgpack.packb(asked | {"message_type": kind, "session_id": "s", "body": body})

    def _answer(self, query):
        image = {"shape": [self.side, self.side, 3], "dtype": "uint8", "kind": "rgb"}
        state = {"name": "observation.state", "shape": [8], "dtype": "float32", "kind": "tensor"}
        offered = {"features": [image | {"name": "observation.images.image2"}, state]}
        offered |= {"action_feature": {"shape": [7]}, "action_interval": 0.05}
        about = {"instance_id": "i", "artifact_identity": "a", "semantics": "libero"}
        with query:
            reply = self._reply(query.payload, "ack", about | {"capabilities": offered})
            query.reply(query.key_expr, reply)

    def _act(self, sample):
        tensor = {"__lerobot_type__": "tensor", "dtype": "float32", "shape": CHUNK.shape}
        body = {"canonical_actions": tensor | {"data": CHUNK.tobytes()}}
        if self.mood != "silent":
            self.session.put(f"{SESSION}/act", self._reply(sample.payload, "action", body))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def server():
    port, off = free_port(), {"enabled": False}
    settings = {"listen": {"endpoints": [f"tcp/127.0.0.1:{port}"]}}
    settings["scouting"] = {"multicast": off, "gossip": off}
    with zenoh.open(zenoh.Config.from_json5(json.dumps(settings))) as session:
        yield Server(session, port)


def test_a_session_gets_chunks_and_is_given_back(server):
    policy = LeRobotPolicy(server.address, LIBERO, 30)
    policy.reset()
    assert np.array_equal(policy.infer(SEEN, 30), CHUNK)
    policy.close()
    said = [each["body"].get("operation", each["message_type"]) for each in server.heard]
    assert said == ["describe", "open", "reset", "reset", "observation", "close"]
    sent = server.heard[4]["body"]
    assert sent["task"] == "stir" and server.heard[4]["generation"] == 1
    assert sent["features"]["observation.images.image2"]["data"] == SEEN["wrist_images"].tobytes()
    assert sent["features"]["observation.state"]["data"] == np.arange(8, dtype="<f4").tobytes()


def test_a_server_that_is_busy_silent_or_unfit_says_so(server):
    policy = LeRobotPolicy(server.address, LIBERO, 30)
    server.mood = "silent"
    with pytest.raises(Fault, match=r"did not answer within 0\.2 s"):
        policy.infer(SEEN, 0.2)
    policy.close()
    server.mood = "busy"
    with pytest.raises(Fault, match="says busy: Another client"):
        LeRobotPolicy(server.address, LIBERO, 30)
    server.side = 128
    with pytest.raises(BadInput, match=r"is \[128, 128, 3\].*--vla-image-size"):
        LeRobotPolicy(server.address, LIBERO, 30)


def test_a_wrong_address_names_the_cause(server):
    with pytest.raises(Fault, match="its deployment's name"):
        LeRobotPolicy(f"{server.address}2", LIBERO, 30)
    with pytest.raises(Fault, match="cannot be reached"):
        LeRobotPolicy(f"lerobot://127.0.0.1:{free_port()}/act", LIBERO, 30)
    with pytest.raises(BadInput, match="HOST:PORT/DEPLOYMENT"):
        parse_address("lerobot://127.0.0.1:7447")
