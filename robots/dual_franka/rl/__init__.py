"""Tasks to train one arm of the twin on. Their policies run as tools on either arm."""

from __future__ import annotations

import importlib
from functools import partial
from typing import TYPE_CHECKING, Any

from rpent.rl.task import RlTask

if TYPE_CHECKING:
    from rpent.rl.env import BatchedEnv


def tasks() -> list[RlTask]:
    return [
        RlTask("reach", partial(_make, "reach"), "Bring a Franka's fingertips to a point"),
        RlTask("push", partial(_make, "push"), "Slide a round object to a point with a Franka"),
    ]


def _make(name: str, **settings: Any) -> BatchedEnv:
    from robots._shared.franka_twin import require_extra
    from robots._shared.simulation.graphics import import_mujoco_without_graphics, select_backend

    require_extra()
    (select_backend if settings.get("render_mode") else import_mujoco_without_graphics)()
    module = importlib.import_module(f"{__name__}.{name}")
    env: BatchedEnv = getattr(module, name.capitalize())(**settings)
    return env
