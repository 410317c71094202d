"""The model services of an episode: attached by address, or started when first needed."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from rpent.errors import BadInput, Fault, ModelFault, RpentError
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service, attach

T = TypeVar("T")


@dataclass(frozen=True)
class ModelSource:
    """Where a model is served, or else how to start its service."""

    name: str
    """As in its flags, like "sam3" in --sam3-endpoint."""
    endpoint: str | None = None
    """If there is one, nothing is started."""
    module: str = ""
    flags: Sequence[str] = ()
    python: str | None = None
    client: Callable[[RpcClient], Any] = lambda rpc: rpc
    """Makes what tools call. It raises `BadInput` if the service is of the wrong kind."""
    dial: Callable[[str], Any] | None = None
    """Like `client`, for an endpoint that speaks a protocol other than our RPC."""
    takes_turns_on: str | None = None
    """Models that name the same place, such as a GPU, do not fit there together. Using one ends
    the services of the others."""


class Models:
    """An episode's model clients. One that has failed reconnects or restarts on its next use."""

    def __init__(self, sources: Iterable[ModelSource], logs: Path, prefix: str = "") -> None:
        """A started service writes to `logs/<prefix><name>_server.log`."""
        self._models = {
            source.name: _Model(source, logs / f"{prefix}{source.name}_server.log")
            for source in sources
        }
        self._turn = threading.Lock()

    def __contains__(self, name: object) -> bool:
        """Whether the model is configured. It need not be running."""
        return name in self._models

    def check_attached(self) -> None:
        """Handshake with every endpoint, so that a wrong one ends the run before it moves."""
        for model in self._models.values():
            if model.source.endpoint:
                model.use(lambda client: None, afresh=True)

    def use(self, name: str, call: Callable[[Any], T]) -> T:
        """Give the model's client to `call`. Uses of one model run one at a time."""
        if name not in self._models:
            raise BadInput(
                f"No {name} model is configured. Give --{name}-endpoint or --{name}-model-path."
            )
        model = self._models[name]
        if (place := model.source.takes_turns_on) is None:
            return model.use(call)
        with self._turn:
            for other in self._models.values():
                if other is not model and other.source.takes_turns_on == place:
                    other.unload()
            return model.use(call)

    def close(self) -> None:
        for model in self._models.values():
            model.close()


class _Model:
    def __init__(self, source: ModelSource, log: Path) -> None:
        self.source = source
        self._log = log
        self._client: Any = None
        self._service: Service | None = None
        self._closed = False
        self._using = threading.Lock()
        self._spawning = threading.Lock()

    def use(self, call: Callable[[Any], T], *, afresh: bool = False) -> T:
        with self._using:
            try:
                if afresh or self._client is None:
                    self._hang_up()
                    self._client = self._connect()
                return call(self._client)
            except Fault as fault:
                self._hang_up()
                where = f" Its log is {self._log}." * (self._service is not None)
                raise ModelFault(str(fault).removesuffix(where) + where) from fault

    def close(self) -> None:
        """End the service without waiting. A use or a start in progress then fails."""
        with self._spawning:
            self._closed = True
        self.unload()

    def unload(self) -> None:
        self._hang_up()
        service, self._service = self._service, None
        if service is not None:
            service.stop()

    def _connect(self) -> Any:
        source = self.source
        if not source.endpoint:
            return source.client(self._started())
        if source.dial is not None:
            return source.dial(source.endpoint)
        return source.client(attach(source.name, source.endpoint))

    def _started(self) -> RpcClient:
        """A client of the service, which is restarted only if it no longer answers."""
        if self._service is not None:
            if self._service.connected:
                with contextlib.suppress(RpentError):
                    self._service.connect().handshake()
                    return self._service.connect()
            self._service.stop()
        source = self.source
        with self._spawning:
            if self._closed:
                raise Fault(f"The {source.name} service has been ended.")
            service = Service(source.name, source.module, source.flags, self._log, source.python)
            self._service = service
        return service.connect()

    def _hang_up(self) -> None:
        client, self._client = self._client, None
        if hasattr(client, "close"):
            client.close()
