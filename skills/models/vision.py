"""What the services of the vision and language models share: names, handshake and start."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput, Fault, RpentError, missing_extra
from rpent.rpc.client import RpcClient
from rpent.rpc.program import Backend, confine_to_device, run_service, service_parser


def lacks_method(error: RpentError) -> bool:
    """Whether a server, ours or RPent's, failed because it has no method of that name."""
    return re.search(r"unknown (rpc )?method", str(error), re.IGNORECASE) is not None


Candidates = list[tuple[float, NDArray[np.bool_]]]
"""Scores and masks (H, W), the highest score first."""

MAX_MATCHES = 8


@dataclass(frozen=True)
class VisionService:
    """The names, default checkpoint and timeout of one vision service."""

    name: str
    """The name in its flags and its environment variable."""
    command: str
    """As in `rpent model <command>`."""
    old_method: str
    hub_id: str
    timeout_s: float
    extra: str = "models"

    @property
    def method(self) -> str:
        return f"{self.name}.{self.old_method}"

    def backend(self, method: Callable[..., Any], **declares: Any) -> Backend:
        methods = dict.fromkeys((self.method, self.old_method), method)
        return Backend(methods, declares={"model": self.name, **declares})


SAM = VisionService("sam3", "sam", "segment", "facebook/sam3", 120.0)
MOLMO = VisionService("molmo", "molmo", "ground", "allenai/Molmo2-8B", 180.0)
SIGLIP = VisionService(
    "siglip", "siglip", "embed", "google/siglip2-base-patch16-224", 120.0, "words"
)
LANGUAGE = VisionService(
    "language", "language", "reply", "HuggingFaceTB/SmolLM2-1.7B-Instruct", 600.0, "words"
)


class VisionClient:
    """A client of our server, or of RPent's, which has no handshake and either method name."""

    def __init__(self, service: VisionService, rpc: RpcClient) -> None:
        self._service = service
        self._rpc = rpc
        self._method = service.method
        if rpc.declares and rpc.declares.get("model") != service.name:
            raise self._wrong_server(f"declares {rpc.declares!r:.120}")

    def close(self) -> None:
        self._rpc.close()

    def _ask(self, **arguments: Any) -> Any:
        service, ours = self._service, bool(self._rpc.declares)
        try:
            # A third-party server may not answer a health check while it infers.
            return self._rpc.call(
                self._method, timeout_s=service.timeout_s, watch=ours, **arguments
            )
        except (BadInput, Fault) as error:
            if not lacks_method(error):
                raise
        if self._method == service.old_method:
            self._method = service.method
            raise self._wrong_server(f"has neither {service.method} nor {service.old_method}")
        self._method = service.old_method
        return self._ask(**arguments)

    def _wrong_server(self, what: str) -> BadInput:
        return BadInput(
            f"The server at {self._rpc.endpoint} {what}. Give --{self._service.name}-endpoint "
            f"the address of `rpent model {self._service.command}`."
        )

    def _malformed(self, problem: object) -> Fault:
        return Fault(
            f"The {self._service.name} service at {self._rpc.endpoint} gave a reply that cannot "
            f"be used: {problem}"
        )


def serve(service: VisionService, load: Callable[[str], Backend]) -> None:
    """The `main` of a server. `load` takes a folder or a hub id."""
    parser = service_parser(f"The {service.name} service.")
    variable = f"{service.name.upper()}_CHECKPOINT_PATH"
    parser.add_argument("--model-path", default=os.environ.get(variable) or service.hub_id)
    flags = parser.parse_args()
    confine_to_device(flags)

    def loaded() -> Backend:
        try:
            return load(flags.model_path)
        except ModuleNotFoundError as error:
            purpose = f"The {service.name} service lacks {error.name or error}, and so"
            raise missing_extra(service.extra, purpose) from error

    run_service(flags, loaded)
