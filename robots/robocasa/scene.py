"""Opens a task by its name: a kitchen, or the stand-in."""

from __future__ import annotations

import gc
from typing import Any

from robots._shared.versions import installed
from robots.robocasa.kitchen import load_kitchen
from robots.robocasa.names import STAND_IN
from rpent.errors import BadInput
from rpent.installation import how_to_build


def simulator_versions() -> dict[str, str]:
    return installed("rlinf-robocasa365", "robocasa", "robosuite", "mujoco", "numpy")


def require_simulator() -> None:
    """Refuse an interpreter that lacks the simulator, or has LIBERO's."""
    found = simulator_versions().get("robosuite")
    if found is None or tuple(map(int, found.split(".")[:2])) < (1, 5):
        raise BadInput(
            f"RoboCasa needs robosuite 1.5, and this Python has {found or 'none'}. "
            + how_to_build("robocasa", "--env-python")
        )


def open_task(task_name: str, split: str, seed: int, *, cameras: bool = True) -> Any:
    """A robosuite env at the start of an episode."""
    require_simulator()
    from robosuite.controllers import load_composite_controller_config

    settings = {
        "robots": "PandaOmron",
        "controller_configs": load_composite_controller_config(robot="PandaOmron"),
        "has_renderer": False,
        "has_offscreen_renderer": cameras,
        "use_camera_obs": False,
        "ignore_done": True,
    }
    if task_name != STAND_IN:
        return load_kitchen(task_name, split, seed, settings)
    from robots.robocasa.lift import DriveAndLift

    env = DriveAndLift(use_object_obs=False, **settings)
    env.begin(seed)
    return env


def close_task(env: Any) -> None:
    """Close an env and free its GL context now. Freed later, it would take the next scene's."""
    env.close()
    gc.collect()
