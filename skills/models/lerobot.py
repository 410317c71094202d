"""The client of LeRobot's policy server, which speaks MessagePack over Zenoh."""

from __future__ import annotations

import contextlib
import json
import queue
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import msgpack
import numpy as np
import zenoh

from rpent.errors import BadInput, Fault
from rpent.rpc.arrays import array_from_bytes
from skills.models import msgpack_codec
from skills.models.contract import Contract, Observation

FEATURES = {
    "observation.images.image": "main_images",
    "observation.images.image2": "wrist_images",
    "observation.images.wrist_image": "wrist_images",
    "observation.state": "states",
}
"""What a policy's inputs are called in LeRobot's LIBERO data sets, and here."""

_TAG = "__lerobot_type__"
_CONNECTING_S, _CLOSING_S = 10.0, 1.0


def parse_address(address: str) -> tuple[str, str]:
    """Zenoh's endpoint, and the key under which the deployment answers."""
    if not (match := re.fullmatch(r"lerobot://([\w.\[\]:-]+:\d{1,5})/([\w.-]+)/?", address)):
        raise BadInput(f"{address!r} is not an address. Write lerobot://HOST:PORT/DEPLOYMENT.")
    return f"tcp/{match[1]}", f"lerobot/inference/v1/deployments/{match[2]}"


class LeRobotPolicy:
    """A `Policy` at a LeRobot server. It holds the server's one session until it is closed."""

    def __init__(self, address: str, contract: Contract, timeout_s: float) -> None:
        self._address, self._timeout_s = address, timeout_s
        self._ids: dict[str, Any] = {"instance_id": "", "session_id": "", "generation": 0}
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._sequence = 0
        endpoint, self._key = parse_address(address)
        with contextlib.ExitStack() as closing, self._faults():
            self._zenoh = closing.enter_context(_connected(endpoint))
            self._open(contract)
            closing.callback(self._leave)
            self._control("reset", timeout_s)
            self._closing = closing.pop_all()

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        self._sequence += 1
        request = self._message(
            "observation",
            sequence=self._sequence,
            artifact_identity=self._artifact,
            observation_id=str(self._sequence),
            capture_time=time.monotonic(),
            task=observation["task_descriptions"],
            task_version=0,
            features={
                f["name"]: _packed(observation[FEATURES[f["name"]]], f) for f in self._inputs
            },
            delay=0,
            cursor=0,
            model_continuation=None,
            canonical_continuation=None,
        )
        deadline = time.monotonic() + timeout_s
        with self._faults():
            self._zenoh.put(
                f"{self._key}/obs",
                msgpack.packb(request),
                congestion_control=zenoh.CongestionControl.BLOCK,
            )
            while True:
                try:
                    reply = self._read(
                        self._replies.get(timeout=max(deadline - time.monotonic(), 0))
                    )
                except queue.Empty:
                    raise self._fault(f"did not answer within {timeout_s:g} s") from None
                if reply["request_id"] == request["request_id"]:
                    return reply["body"]["canonical_actions"]

    def reset(self) -> None:
        self._ids["generation"] += 1
        with self._faults():
            self._control("reset", self._timeout_s)

    def close(self) -> None:
        self._closing.close()

    def _open(self, contract: Contract) -> None:
        about = self._ask("describe", _CONNECTING_S)["body"]
        offered = about["capabilities"]
        self._inputs, self._artifact = offered["features"], about["artifact_identity"]
        shapes = {FEATURES.get(each["name"], each["name"]): each["shape"] for each in self._inputs}
        declared = {"observation": shapes, "action_dim": offered["action_feature"]["shape"][0]}
        contract.check(declared, self._address)
        self._ids["instance_id"] = about["instance_id"]
        self._key += f"/instances/{about['instance_id']}"
        terms = {key: offered[key] for key in ("features", "action_feature", "action_interval")}
        terms |= {"expected_artifact": self._artifact, "semantics": about["semantics"]}
        accepted = self._ask("open", self._timeout_s, **terms, mode="chunk", encoding="raw")
        self._ids["session_id"] = accepted["session_id"]
        self._key += f"/sessions/{accepted['session_id']}"
        # The server answers no client that lacks one of these.
        self._declared = [
            self._zenoh.declare_subscriber(f"{self._key}/{topic}", self._received)
            for topic in ("act", "language/result")
        ] + [self._zenoh.liveliness().declare_token(f"{self._key}/alive")]

    def _received(self, sample: Any) -> None:
        self._replies.put(sample.payload.to_bytes())

    def _leave(self) -> None:
        with contextlib.suppress(Fault), self._faults():
            self._control("close", _CLOSING_S)

    def _control(self, operation: str, timeout_s: float) -> None:
        self._ask("control", timeout_s, operation=operation)

    def _ask(self, topic: str, timeout_s: float, **body: Any) -> Any:
        payload = msgpack.packb(self._message(topic, **body))
        for reply in self._zenoh.get(f"{self._key}/{topic}", payload=payload, timeout=timeout_s):
            if reply.ok is not None:
                return self._read(reply.ok.payload.to_bytes())
        raise self._fault(f"did not answer `{topic}`. Check its address and its deployment's name")

    def _message(self, kind: str, **body: Any) -> dict[str, Any]:
        envelope = {"version": 1, "message_type": kind, "request_id": uuid.uuid4().hex}
        return envelope | self._ids | {"body": body}

    def _read(self, payload: bytes) -> Any:
        try:
            reply = msgpack_codec.decode(payload, _unpacked)
        except BadInput as error:
            raise self._fault(f"did not reply in LeRobot's format: {error}") from error
        if reply["message_type"] == "error":
            raise self._fault(f"says {reply['body']['code']}: {reply['body']['message']:.400}")
        return reply

    @contextlib.contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except zenoh.ZError as error:
            raise self._fault("cannot be reached") from error
        except (LookupError, TypeError) as error:
            raise self._fault(f"did not reply in LeRobot's format: {error!r}") from error

    def _fault(self, what: str) -> Fault:
        return Fault(f"The LeRobot server at {self._address} {what.removesuffix('.')}.")


def _connected(endpoint: str) -> Any:
    """A session that reaches this one address: it neither listens nor looks for others."""
    settings = {
        "mode": "peer",
        "connect": {"endpoints": [endpoint], "timeout_ms": 0, "exit_on_failure": True},
        "listen": {"endpoints": []},
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
    }
    return zenoh.open(zenoh.Config.from_json5(json.dumps(settings)))


def _packed(value: Any, feature: Mapping[str, Any]) -> dict[str, Any]:
    array = np.asarray(value, feature["dtype"])
    fields = {"dtype": feature["dtype"], "shape": array.shape, "data": array.tobytes()}
    if feature["kind"] == "rgb":
        return fields | {_TAG: "rgb", "encoding": "raw", "channel_order": "RGB"}
    return fields | {_TAG: "tensor", "endianness": "little"}


def _unpacked(entry: dict[Any, Any]) -> Any:
    if entry.get(_TAG) == "tensor":
        return array_from_bytes(entry["data"], np.dtype(entry["dtype"]).str, entry["shape"])
    return entry
