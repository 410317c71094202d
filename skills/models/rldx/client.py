"""RLDX-1 as a `Policy`, over its own protocol or RPent's."""

from __future__ import annotations

import contextlib
import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput, Fault, RpentError
from rpent.rpc.client import DEFAULT_TIMEOUT_S, RpcClient
from skills.models.contract import Observation, batch_of_one
from skills.models.rldx.contract import ROBOCASA, check_keys, joined

_FAREWELL_S = 0.5
_LONGEST_HISTORY = 200


class Rldx:
    """One session with the model, which remembers what it has seen until it is reset."""

    frame_offsets: list[int]
    """The control steps whose images it wants, like -6, -4, -2 and 0. 0 is now."""

    def __init__(self) -> None:
        self._fresh = True
        self._session = f"rpent-{secrets.token_hex(8)}"

    def infer(self, observation: Observation, timeout_s: float) -> NDArray[Any]:
        options = {"session_ids": [self._session], "reset_memory": [self._fresh]}
        chunk = joined(self._predict(batch_of_one(observation), options, timeout_s))
        self._fresh = False
        return chunk

    def reset(self) -> None:
        """Have the next request clear the session's memory."""
        self._fresh = True

    def close(self) -> None:
        """Free the session's memory in the server, which keeps running."""
        with contextlib.suppress(RpentError):
            self._forget()

    def _predict(self, batch: Observation, options: dict[str, Any], timeout_s: float) -> Any:
        raise NotImplementedError

    def _forget(self) -> None:
        raise NotImplementedError


class RldxOverZeromq(Rldx):
    """A client of RLDX-1's own ZeroMQ server."""

    def __init__(self, address: str) -> None:
        from skills.models.rldx.zeromq import ZeromqClient

        super().__init__()
        self._server = ZeromqClient(address)
        config = self._server.call("get_modality_config", {}, DEFAULT_TIMEOUT_S)
        try:
            check_keys({name: each["modality_keys"] for name, each in config.items()}, address)
            offsets = config["video"]["delta_indices"]
        except (AttributeError, LookupError, TypeError):
            offsets = None
        self.frame_offsets = _offsets(offsets, address)

    def _predict(self, batch: Observation, options: dict[str, Any], timeout_s: float) -> Any:
        request = {"observation": batch, "options": options}
        try:
            reply = self._server.call("get_action", request, timeout_s)
        except Fault as fault:
            if "'video'" not in str(fault):
                raise
            raise Fault(f"{fault} Start it with --use-sim-policy-wrapper.") from fault
        return reply[0] if isinstance(reply, list) and reply else reply

    def _forget(self) -> None:
        self._server.call("reset", {"options": {"session_ids": [self._session]}}, _FAREWELL_S)


class RldxOverRpc(Rldx):
    """A client of RLDX-1 behind RPent's RPC server."""

    def __init__(self, rpc: RpcClient) -> None:
        super().__init__()
        self._rpc = rpc
        ROBOCASA.check(rpc.declares, rpc.endpoint)
        try:
            config = rpc.call("vla.get_modality_config", watch=False)
        except Fault as fault:
            # RPent's later servers keep the sessions themselves, and ask for this.
            if "session.register" not in str(fault):
                raise
            rpc.session_id = self._session
            rpc.call("session.register", watch=False)
            config = rpc.call("vla.get_modality_config", watch=False)
        offsets = config.get("video_delta_indices") if isinstance(config, dict) else None
        self.frame_offsets = _offsets(offsets, rpc.endpoint)

    def _predict(self, batch: Observation, options: dict[str, Any], timeout_s: float) -> Any:
        if self._rpc.session_id:
            del options["session_ids"]
        # A third-party server may not answer a health check while it infers.
        watch = bool(self._rpc.declares)
        return self._rpc.call("vla.predict", batch, options, timeout_s=timeout_s, watch=watch)

    def _forget(self) -> None:
        call = ["session.close"] if self._rpc.session_id else ["vla.reset_session", self._session]
        with contextlib.closing(self._rpc):
            self._rpc.call(*call, timeout_s=_FAREWELL_S, watch=False)


def _offsets(given: Any, where: object) -> list[int]:
    offsets = np.asarray(given if isinstance(given, list | np.ndarray) else [])
    whole = offsets.ndim == 1 and offsets.dtype.kind == "i"
    if not (whole and -_LONGEST_HISTORY <= offsets.min() <= offsets.max() <= 0):
        raise BadInput(
            f"The policy at {where} gives {given!r:.80} as its frame offsets, not a list like "
            "[-6, -4, -2, 0]. Serve RLDX-1 there."
        )
    return [int(offset) for offset in offsets]
