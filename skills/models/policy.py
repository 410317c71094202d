"""A policy as skills see it, and the client of one that speaks RPent's `vla.predict`."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from rpent.rpc.client import RpcClient
from skills.models.contract import Contract, Observation

_IMAGE_KEYS = ("main_images", "wrist_images", "extra_view_images")


class Policy(Protocol):
    """Making one shakes hands, and raises `BadInput` if the server does not fit the robot."""

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        """A chunk of native actions, (T, D) or (1, T, D). The caller checks it.

        A server that fails, dies or is late raises `Fault`.
        """

    def reset(self) -> None:
        """Forget earlier observations."""

    def close(self) -> None: ...


class RpcPolicy:
    def __init__(self, rpc: RpcClient, contract: Contract) -> None:
        self._rpc = rpc
        contract.check(rpc.declares, rpc.endpoint)

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        batch = dict.fromkeys(_IMAGE_KEYS) | {
            key: value[None] if isinstance(value, np.ndarray) else [value]
            for key, value in observation.items()
        }
        # Another's server may not answer a health check while it infers.
        watch = bool(self._rpc.declares)
        options = {"mode": "eval"}
        return self._rpc.call("vla.predict", batch, options, timeout_s=timeout_s, watch=watch)

    def reset(self) -> None:
        if self._rpc.declares.get("stateful"):
            self._rpc.call("vla.reset")

    def close(self) -> None:
        self._rpc.close()
