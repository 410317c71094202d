"""The flags of a dual Franka episode."""

from typing import Annotated

from pydantic import Field

from robots._shared.franka.options import CellOptions
from robots.dual_franka.backends import BACKENDS, BackendName
from robots.dual_franka.tasks import TASKS
from robots.dual_franka.vla_options import VlaOptions


class DualFrankaOptions(VlaOptions, CellOptions):
    """A dual Franka episode's task, and the real cell or twin that it runs on."""

    robot_name = "dual_franka"
    backends = BACKENDS
    tasks = TASKS

    task_id: Annotated[int, Field(ge=0)] = 0
    """0 is the smoke test, with small moves only; 1 clears the desk."""
    backend: BackendName | None = None
    """What drives the arms. With a robot file the default is franky; twin simulates its cell."""
