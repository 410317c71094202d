"""A trained policy and the service that runs it."""

from __future__ import annotations

from dataclasses import dataclass

from rpent.episode.models import ModelSource
from rpent.errors import ModelFault
from rpent.rl.description import PolicyDescription
from rpent.rpc.client import RpcClient
from skills.models.contract import Contract
from skills.models.exported.model import contract_of
from skills.models.policy import RpcPolicy
from skills.policy.trained.flag import is_address


@dataclass(frozen=True)
class TrainedPolicy:
    """A policy under the name that `--skill` gives it."""

    name: str
    where: str
    """A file or an address."""
    description: PolicyDescription
    sha256: str

    @property
    def model(self) -> str:
        return f"skill_{self.name}"

    @property
    def contract(self) -> Contract:
        return contract_of(self.description)

    def source(self) -> ModelSource:
        if is_address(self.where):
            return ModelSource(self.model, self.where, client=self._client)
        module, flags = "skills.models.exported.server", [f"--model-path={self.where}"]
        return ModelSource(self.model, None, module, flags, client=self._client)

    def _client(self, rpc: RpcClient) -> RpcPolicy:
        if rpc.declares.get("sha256") != self.sha256:
            raise ModelFault(f"The policy at {self.where} has changed. Start a new run to use it.")
        return RpcPolicy(rpc, self.contract)
