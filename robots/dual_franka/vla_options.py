"""The flags of the dual Franka's policy."""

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
        # A checkpoint that only the environment names may be meant for another robot.
        if self.vla_endpoint or (self.vla_model_path and "vla_model_path" in self.model_fields_set):
            self.instruction()
        return super().vla()

    def instruction(self) -> str:
        if not (self.vla_instruction or "").strip():
            raise BadInput(
                "The dual Franka's VLA needs --vla-instruction: the sentence that its checkpoint "
                "was trained on, word for word. There is no default."
            )
        return str(self.vla_instruction)
