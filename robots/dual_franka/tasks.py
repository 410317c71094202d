"""The tasks of the dual Franka."""

from __future__ import annotations

from robots._shared.guarded.task import Task, smoke_test, task_among

TASKS = {
    0: smoke_test(
        instruction=(
            "Test each arm in turn: one small move_delta, one small rotate_delta, then "
            "close_gripper and open_gripper."
        ),
        success_criteria=(
            "Each call changed the state and the images as it asked, and the other arm kept still."
        ),
    ),
    1: Task(
        name="clean_desk",
        instruction=(
            "Clear the desk: pick up each piece of tableware with the right arm, hand it to the "
            "left arm, and put it in the basket."
        ),
        success_criteria="Every piece lies in the basket, and both hands are empty.",
        constraints=(
            "Take bowls first, then plates, cups, chopsticks and spoons, as far as there are any. "
            "Of two alike, take the green one before the blue.",
            "Carry one piece at a time, and check `holding` after pick and after handoff.",
            "Give place the basket's id: it finds a free spot, so that the pieces do not pile up.",
            "When joint_health is critical, call recover_joint_posture before you go on.",
        ),
    ),
}


def find_task(task_id: int) -> Task:
    """Kept for programs written against release 0.1.0."""
    return task_among(TASKS, task_id)
