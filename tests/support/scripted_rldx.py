"""A scripted RLDX-1 in a process of its own, behind both protocols at once.

Its ZeroMQ side is written from RLDX's server, and shares no code with our client.
"""

import contextlib
import io
import threading
from types import SimpleNamespace

import msgpack
import numpy as np
import zmq

from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.service import Service
from skills.models.rldx.server import backend
from tests.support.scripted_policy import Replies

OFFSETS = [-6, -4, -2, 0]
KEYS = {
    "video": ["robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand"],
    "state": [
        "end_effector_position_relative",
        "end_effector_rotation_relative",
        "gripper_qpos",
        "base_position",
        "base_rotation",
    ],
    "action": [
        "end_effector_position",
        "end_effector_rotation",
        "gripper_close",
        "base_motion",
        "control_mode",
    ],
    "language": ["annotation.human.task_description"],
}


def chunk(shift=(0, 0, 0), close=0.0, base=(0, 0, 0, 0), mode=0.0, steps=16):
    """A reply that repeats one action."""
    parts = zip(KEYS["action"], (shift, (0, 0, 0), [close], base, [mode]), strict=True)
    return {f"action.{key}": np.tile(np.float32(part), (1, steps, 1)) for key, part in parts}


class Script:
    def __init__(self):
        self.replies = Replies()
        self.write([], {})

    def write(self, replies, keys):
        self.keys, self.requests, self.resets = KEYS | keys, [], []
        self.replies.write(replies)

    def get_modality_config(self):
        return {
            name: SimpleNamespace(
                modality_keys=keys, delta_indices=OFFSETS if name == "video" else [0]
            )
            for name, keys in self.keys.items()
        }

    def get_action(self, observation, options):
        return self.replies.take(self.requests, [observation, options]), {}

    def reset(self, options):
        self.resets += options["session_ids"]
        return {}


def _encode(value):
    if isinstance(value, SimpleNamespace):
        return {"__ModalityConfig_class__": True, "as_json": vars(value)}
    file = io.BytesIO()
    np.save(file, value)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def _decode(value):
    return np.load(io.BytesIO(value["as_npy"])) if "__ndarray_class__" in value else value


def _answer(socket, script):
    while True:
        request = msgpack.unpackb(socket.recv(), object_hook=_decode)
        try:
            reply = getattr(script, request["endpoint"])(**request["data"])
        except RuntimeError as error:
            reply = {"error": str(error)}
        socket.send(msgpack.packb(reply, default=_encode))


class ScriptedRldx:
    """The test's side. The server has no token, like a server started by hand."""

    def __init__(self, log):
        self.service = Service("vla", __name__, [], log)
        self.rpc = self.service.connect()
        self.addresses = {"rpent": str(self.rpc.endpoint), "rldx": self.rpc.call("test.address")}

    def write(self, *replies, **keys):
        """The last reply is repeated. `keys` replace those of a modality."""
        self.rpc.call("test.write", replies, keys)

    def __getattr__(self, name):
        """`requests`, `resets` and `release`."""
        return lambda: self.rpc.call(f"test.{name}")


@contextlib.contextmanager
def scripted_rldx(log):
    policy = ScriptedRldx(log)
    with policy.service:
        yield policy


def main():
    flags = service_parser(__doc__).parse_args()
    input()
    flags.token_stdin = False
    script, socket = Script(), zmq.Context().socket(zmq.REP)
    address = f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"
    threading.Thread(target=_answer, args=(socket, script), daemon=True).start()
    immediate = {
        "test.address": lambda: address,
        "test.write": script.write,
        "test.requests": lambda: list(script.requests),
        "test.resets": lambda: list(script.resets),
        "test.release": script.replies.release,
    }
    # Like RPent's server, it declares nothing.
    run_service(flags, lambda: Backend(backend(script, "script").methods, immediate))


if __name__ == "__main__":
    main()
