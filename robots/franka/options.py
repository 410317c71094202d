"""The flags of an episode on one Franka arm."""

from typing import Literal

from robots._shared.franka.options import CellOptions
from robots.franka.backends import BACKENDS
from robots.franka.tasks import TASKS
from rpent.errors import BadInput


class FrankaOptions(CellOptions):
    """A single Franka's task, and the real cell or twin that it runs on."""

    robot_name = "franka"
    trains_as = "dual_franka"
    backends = BACKENDS
    tasks = TASKS

    backend: Literal["twin", "franky"] | None = None
    """What drives the arm. With a robot file the default is franky; twin simulates its cell."""

    def vla(self) -> None:
        if self.vla_endpoint or self.vla_model_path:
            raise BadInput("--robot franka has no VLA. --skill adds a policy from `rpent train`.")
