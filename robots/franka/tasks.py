"""The tasks of the single Franka."""

from robots._shared.guarded.task import Task, smoke_test

TASKS = {
    0: smoke_test(
        "Test the arm: one small move_delta, one small rotate_delta, then close_gripper and "
        "open_gripper.",
        "Each call changed the state and the images as it asked.",
    ),
    1: Task(
        name="tidy_table",
        instruction=(
            "Open the drawer, put the red block and the yellow sponge in the drawer, and close "
            "the drawer."
        ),
        success_criteria=(
            "Both lie in the drawer, the drawer is shut, the hand is empty, and nothing else has "
            "been knocked over."
        ),
        constraints=(
            "Open the drawer before you pick anything up: open_part needs an empty hand.",
            "Carry one thing at a time. Check `holding` after pick, and `placed` after place.",
        ),
    ),
}
