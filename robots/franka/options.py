"""The flags of an episode on one Franka arm."""

from typing import Any, Literal

from pydantic import model_validator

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

    @model_validator(mode="before")
    @classmethod
    def _instruction_is_a_task(cls, flags: Any) -> Any:
        """An instruction alone gets task 1's table and limits, not the smoke test's caps."""
        told = isinstance(flags, dict) and (
            flags.get("instruction") or flags.get("own_instruction")
        )
        return {"task_id": 1} | flags if told else flags

    def vla(self) -> None:
        if self.vla_endpoint or self.vla_model_path:
            raise BadInput("--robot franka has no VLA. --skill adds a policy from `rpent train`.")
