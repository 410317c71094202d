"""The twin's tasks."""

from rpent.errors import BadInput

MAX_EPISODE_STEPS = 1900
"""The most control steps that RoboDojo gives any task."""

PICK, STACK = 0, 1
INSTRUCTIONS = {
    PICK: "Lift the red block at least 5 cm off the table.",
    STACK: "Stack the red block on the blue block.",
}


def check_task(task_id: int) -> None:
    if task_id not in INSTRUCTIONS:
        raise BadInput(f"The ARX X5 twin has no task {task_id}. Give 0 (pick) or 1 (stack).")
