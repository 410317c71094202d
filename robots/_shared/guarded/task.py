"""A task that an operator judges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from rpent.errors import unknown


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


def smoke_test(instruction: str, success_criteria: str) -> Task:
    """The first task on a new cell, which allows only small moves."""
    return Task(
        name="primitive_smoke_test",
        instruction=instruction,
        success_criteria=success_criteria,
        constraints=(
            "A call moves one arm, by at most 0.02 m and 0.15 rad. More is refused.",
            "Stay in free space, and touch nothing.",
            "If a result disagrees with what you asked for, move no further and ask the operator.",
        ),
        limits={"max_call_m": 0.02, "max_call_rad": 0.15},
    )


def task_among(tasks: Mapping[int, Task], task_id: int) -> Task:
    if task_id not in tasks:
        raise unknown("--task-id", task_id, (f"{n} ({task.name})" for n, task in tasks.items()))
    return tasks[task_id]
