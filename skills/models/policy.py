"""A policy as skills see it, and the client of one that speaks RPent's protocol."""

from __future__ import annotations

from functools import partial
from typing import Any, Protocol

from rpent.errors import BadInput, Fault
from rpent.rpc.client import RpcClient
from skills.models import png
from skills.models.contract import Contract, Observation, batch_of_one
from skills.models.vision import lacks_method


class Policy(Protocol):
    """A client of a policy server. Creating one raises `BadInput` if it does not fit the robot."""

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        """A chunk of native actions, (T, D) or (1, T, D). The caller checks it.

        A server that fails, dies or is late raises `Fault`.
        """

    def reset(self) -> None:
        """Forget earlier observations."""

    def close(self) -> None: ...


class RpcPolicy:
    """Calls `vla.predict`, or the older `predict` of a server that has only that."""

    def __init__(self, rpc: RpcClient, contract: Contract) -> None:
        self._rpc = rpc
        self._older = False
        contract.check(rpc.declares, rpc.endpoint)

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        # A third-party server may not answer a health check while it infers.
        ours = bool(self._rpc.declares)
        call = partial(self._rpc.call, timeout_s=timeout_s, watch=ours)
        if not self._older:
            try:
                return call("vla.predict", _batch(observation), {"mode": "eval"})
            except (BadInput, Fault) as error:
                if ours or not lacks_method(error):
                    raise
        try:
            reply = call("predict", **_older_request(observation))
        except (BadInput, Fault) as error:
            if not lacks_method(error):
                raise
            raise BadInput(
                f"The server at {self._rpc.endpoint} has neither vla.predict nor predict. "
                "Give --vla-endpoint the address of a policy, like `rpent model pi05`."
            ) from error
        self._older = True
        return reply.get("actions", reply) if isinstance(reply, dict) else reply

    def reset(self) -> None:
        if self._rpc.declares.get("stateful"):
            self._rpc.call("vla.reset")

    def close(self) -> None:
        self._rpc.close()


def _batch(observation: Observation) -> dict[str, Any]:
    return dict.fromkeys(png.VIEWS.values()) | batch_of_one(observation)


def _older_request(observation: Observation) -> dict[str, Any]:
    def block(pixels: Any) -> Any:
        if pixels.ndim > 3:
            return [block(view) for view in pixels]
        return {"format": "png", "data": png.encode(pixels)}

    images = {
        name: block(observation[key]) for name, key in png.VIEWS.items() if key in observation
    }
    return {
        "instruction": observation["task_descriptions"],
        "images": images,
        "state": [observation["states"].tolist()],
        "mode": "eval",
    }
