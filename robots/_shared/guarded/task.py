"""A task that an operator judges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Task:
    """A task's instruction for the agent, and any limits on its motion."""

    name: str
    instruction: str
    success_criteria: str
    constraints: tuple[str, ...]
    limits: Mapping[str, float] = field(default_factory=dict)
    """Limits that apply in this task if they are below the robot file's."""

    def told(self, instruction: str | None) -> "Task":
        """The task with the user's own instruction.

        Its limits stay, and so do the constraints that describe them. Those of a task with no
        limits concern its old goal, and are dropped.
        """
        if instruction is None:
            return self
        return replace(
            self,
            name="own_instruction",
            instruction=instruction,
            success_criteria="The operator judges that the instruction has been carried out.",
            constraints=self.constraints if self.limits else (),
        )
