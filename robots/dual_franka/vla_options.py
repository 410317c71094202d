"""The flags of the dual Franka's policy."""

import functools
import logging

from rpent.episode.models import ModelSource
from rpent.errors import BadInput
from skills.models.contract import DUAL_FRANKA
from skills.models.options import Pi05Options, from_variable


class VlaOptions(Pi05Options):
    """Pi0.5's flags, with the statistics and instruction that a dual Franka checkpoint needs."""

    vla_contract = DUAL_FRANKA

    vla_repo_id: str | None = from_variable("DUAL_FRANKA_REPO_ID")
    """The folder in that checkpoint which holds norm_stats.json. Default: DUAL_FRANKA_REPO_ID."""
    vla_instruction: str | None = None
    """The sentence that the checkpoint was trained on, word for word. A VLA needs it."""

    def vla(self) -> ModelSource | None:
        named = self.vla_endpoint or self.vla_repo_id or "vla_model_path" in self.model_fields_set
        if (self.vla_endpoint or self.vla_model_path) and named:
            self.instruction()
        elif self.vla_model_path and not (self.vla_instruction or "").strip():
            # A checkpoint that only this variable names may be meant for another robot.
            _warn_once()
            return None
        return super().vla()

    def instruction(self) -> str:
        if not (self.vla_instruction or "").strip():
            raise BadInput(
                "The dual Franka's VLA needs --vla-instruction: the sentence that its checkpoint "
                "was trained on, word for word. There is no default."
            )
        return str(self.vla_instruction)


@functools.cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(
        "PI05_CHECKPOINT_PATH is set but --vla-instruction is not, so this run has no VLA."
    )
