"""The flags of an ARX X5 episode."""

import hashlib
from typing import Annotated, Any

from pydantic import Field

from robots.arx_x5.doctor import require_extra
from robots.arx_x5.tasks import MAX_EPISODE_STEPS, check_task
from rpent.arguments import Seed
from rpent.contracts import NATIVE, XPOLICYLAB, ContractName
from rpent.errors import BadInput
from skills.models.options import ModelOptions

_OF_THE_TWIN = ("task_id", "seed", "max_episode_steps")


class ArxOptions(ModelOptions):
    """An ARX X5 episode's task and seed, and what its agent may observe."""

    contract: ContractName = XPOLICYLAB
    """What the agent may see. xpolicylab: what an evaluated policy does. native: also depth, the
    measured opening, force and the outcome."""
    task_id: Annotated[int, Field(ge=0)] = 0
    """The twin's task: 0 lifts a block, and 1 stacks it on another."""
    seed: Seed = 0
    """Sizes and places the twin's objects."""
    max_episode_steps: Annotated[int, Field(ge=1)] = MAX_EPISODE_STEPS
    """The control steps within which the twin's task must be done. There are 25 a second."""
    evaluated: bool = False
    """The env at --env-endpoint is an evaluator's, which has its own task and keeps the score."""

    def tag(self) -> str:
        if self.evaluated:
            return "arx_x5"
        name = f"arx_x5_t{self.task_id}_s{self.seed}"
        if self.contract == NATIVE:
            return name
        return f"arx_x5_{hashlib.sha256(name.encode()).hexdigest()[:10]}"

    def task_fields(self) -> dict[str, Any]:
        own = ["evaluated"] if self.evaluated else _OF_THE_TWIN
        return {name: getattr(self, name) for name in (*own, "contract")}

    def env_flags(self) -> list[str]:
        return [*super().env_flags(), *self.device_flags()]

    def simulated(self) -> bool:
        return not self.evaluated

    def locked(self) -> bool:
        return self.evaluated

    def check(self) -> None:
        self.vla()
        if self.evaluated:
            self._check_evaluated()
            return
        check_task(self.task_id)
        if not (self.env_endpoint or self.env_python):
            require_extra()

    def vla(self) -> None:
        if flag := self._first_changed(
            "vla_endpoint", "vla_model_path", "vla_python", "vla_timeout_s"
        ):
            raise BadInput(f"The ARX X5 has no VLA. Leave out {flag}; pick and place need none.")

    def _check_evaluated(self) -> None:
        if flag := self._first_changed(*_OF_THE_TWIN, "contract", "own_instruction"):
            raise BadInput(f"With --evaluated, that is the evaluator's choice. Leave out {flag}.")
        if not self.env_endpoint:
            raise BadInput("--evaluated needs the evaluator's env at --env-endpoint.")

    def _first_changed(self, *names: str) -> str | None:
        """The flag of the first of these fields that is not at its default."""
        fields = type(self).model_fields
        changed = (name for name in names if getattr(self, name) != fields[name].default)
        return next((f"--{name.replace('_', '-')}" for name in changed), None)
