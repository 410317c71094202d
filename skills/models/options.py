"""The flags that give an episode its models. A robot's options inherit them."""

import importlib.util
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from rpent.episode.models import ModelSource
from rpent.errors import BadInput, missing_extra
from rpent.rpc.endpoint import Endpoint
from rpent.spec import RobotOptions
from skills.models.contract import Contract
from skills.models.language import LanguageClient
from skills.models.molmo import MolmoClient
from skills.models.policy import RpcPolicy
from skills.models.sam import SamClient
from skills.models.siglip import SiglipClient
from skills.models.vision import LANGUAGE, SIGLIP, VisionService


def from_variable(name: str) -> Any:
    """A flag's default: this environment variable."""
    return Field(default_factory=lambda: os.environ.get(name) or None)


def _or_default(service: VisionService) -> Any:
    variable = f"{service.name.upper()}_CHECKPOINT_PATH"
    return Field(default_factory=lambda: os.environ.get(variable, service.hub_id))


class ModelOptions(RobotOptions):
    """The flags that attach to or start an episode's SAM, Molmo and policy servers."""

    cuda_device: Annotated[int, Field(ge=0)] | None = None
    """The GPU of the renderer, and of the models that are started here."""
    sam3_endpoint: str | None = None
    """Attach to a running SAM server at [http|socket://]HOST:PORT."""
    sam3_model_path: str | None = from_variable("SAM3_CHECKPOINT_PATH")
    """Or start one when needed, from this folder or hub id. Default: SAM3_CHECKPOINT_PATH."""
    sam3_python: str | None = None
    """The Python interpreter of that server, if not this one."""
    molmo_endpoint: str | None = None
    """Attach to a running Molmo server."""
    molmo_model_path: str | None = from_variable("MOLMO_CHECKPOINT_PATH")
    """Or start one when needed, from this folder or hub id. Default: MOLMO_CHECKPOINT_PATH."""
    molmo_python: str | None = None
    """The Python interpreter of that server, if not this one."""
    vla_endpoint: str | None = None
    """Attach to a running policy server."""
    vla_model_path: str | None = None
    """Or start one when needed, from this checkpoint."""
    vla_python: str | None = None
    """The Python interpreter of that server, if not this one."""
    vla_timeout_s: Annotated[float, Field(gt=0, le=3600)] = 120.0
    """How long the policy may take over one chunk of actions. A later reply is never run."""

    def models(self) -> list[ModelSource]:
        sam = self.source("sam3", "skills.models.sam_server")
        molmo = self.source("molmo", "skills.models.molmo_server")
        sam = sam and replace(sam, client=SamClient)
        molmo = molmo and replace(molmo, client=MolmoClient)
        return [source for source in (self.vla(), sam, molmo) if source is not None]

    def vla(self) -> ModelSource | None:
        """The robot's policy, whose client is a `Policy`."""
        raise NotImplementedError

    def source(
        self, name: str, module: str, *flags: str, dial: Callable[[str], Any] | None = None
    ) -> ModelSource | None:
        """What the flags `--<name>-...` say of a model. An endpoint wins over a checkpoint."""
        endpoint, checkpoint, python = (
            getattr(self, f"{name}_{flag}") for flag in ("endpoint", "model_path", "python")
        )
        if endpoint:
            if dial is None:
                Endpoint.parse(endpoint)
            return ModelSource(name, endpoint, dial=dial)
        if not checkpoint:
            return None
        flags = (f"--model-path={_located(name, checkpoint)}", *flags)
        return ModelSource(name, None, module, [*flags, *self.device_flags()], python)

    def device_flags(self) -> list[str]:
        """The flags that give a service its GPU."""
        return [] if self.cuda_device is None else [f"--cuda-device={self.cuda_device}"]


class WordsOptions(ModelOptions):
    """The model flags of a robot that has depth cameras, and so can find things by words."""

    siglip_endpoint: str | None = None
    """Attach to a running SigLIP server, which finds things by their names."""
    siglip_model_path: str = _or_default(SIGLIP)
    """Or start one when needed, from this folder or hub id. Empty for none. Default:
    SIGLIP_CHECKPOINT_PATH, or else google/siglip2-base-patch16-224."""
    siglip_python: str | None = None
    """The Python interpreter of that server, if not this one."""
    language_endpoint: str | None = None
    """Attach to a running language server, which reads the instruction for --planner local."""
    language_model_path: str = _or_default(LANGUAGE)
    """Or start one when needed, from this folder or hub id. Default: LANGUAGE_CHECKPOINT_PATH, or
    else HuggingFaceTB/SmolLM2-1.7B-Instruct."""
    language_python: str | None = None
    """The Python interpreter of that server, if not this one."""

    def models(self) -> list[ModelSource]:
        """Adds SigLIP and the language model, which are on if their libraries are installed."""
        installed = all(map(importlib.util.find_spec, ("torch", "transformers", "llguidance")))
        found = super().models()
        for name, client in ((SIGLIP.name, SiglipClient), (LANGUAGE.name, LanguageClient)):
            source = self.source(name, f"skills.models.{name}_server")
            if source and (installed or source.endpoint or source.python):
                found.append(replace(source, client=client))
        return found


class Pi05Options(WordsOptions):
    """The model flags of a robot whose own policy is Pi0.5."""

    vla_contract: ClassVar[Contract]

    vla_endpoint: str | None = None
    """Attach to a running policy server, to openpi's own at ws://HOST:PORT, or to LeRobot's at
    lerobot://HOST:PORT/DEPLOYMENT."""
    vla_model_path: str | None = from_variable("PI05_CHECKPOINT_PATH")
    """Or start Pi0.5 when needed, from this folder or hub id. Default: PI05_CHECKPOINT_PATH."""
    vla_repo_id: str | None = None
    """The folder in that checkpoint which holds norm_stats.json."""

    def vla(self) -> ModelSource | None:
        if self.vla_endpoint and self.vla_endpoint.startswith(("ws://", "wss://")):
            return self._openpi(self.vla_endpoint)
        if self.vla_endpoint and self.vla_endpoint.startswith("lerobot://"):
            return self._lerobot(self.vla_endpoint)
        flags = [f"--embodiment={self.vla_contract.embodiment}"]
        flags += [f"--repo-id={self.vla_repo_id}"] if self.vla_repo_id else []
        source = self.source("vla", "skills.models.pi05.server", *flags)
        return source and replace(
            source, client=partial(RpcPolicy, contract=self.policy_contract())
        )

    def policy_contract(self) -> Contract:
        """The robot's contract, as the flags change it."""
        return self.vla_contract

    def _lerobot(self, address: str) -> ModelSource:
        try:
            from skills.models.lerobot import LeRobotPolicy, parse_address
        except ModuleNotFoundError as error:
            raise missing_extra("lerobot", "LeRobot's policy server") from error
        parse_address(address)
        dial = partial(LeRobotPolicy, contract=self.policy_contract(), timeout_s=self.vla_timeout_s)
        return ModelSource("vla", address, dial=dial)

    def _openpi(self, address: str) -> ModelSource:
        from skills.models.openpi import OpenPiPolicy, checked_address

        dial = partial(OpenPiPolicy, contract=self.vla_contract, timeout_s=self.vla_timeout_s)
        return ModelSource("vla", checked_address(address), dial=dial)


def _located(name: str, checkpoint: str) -> str:
    """A checkpoint's absolute path, or the hub id that it must otherwise be."""
    path = Path(checkpoint).expanduser()
    if path.exists():
        return str(path.absolute())
    if checkpoint.count("/") != 1 or checkpoint.startswith(("/", ".", "~")):
        raise BadInput(
            f"There is no checkpoint at {checkpoint}. Give --{name}-model-path, or its "
            "_CHECKPOINT_PATH variable, a path that exists or a hub id like owner/name."
        )
    return checkpoint
