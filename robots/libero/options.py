"""The flags of a LIBERO episode."""

from typing import Annotated, Any, Literal

from pydantic import Field

from robots.libero.suites import check_task, installed_suites
from rpent.arguments import Seed
from skills.models.contract import LIBERO
from skills.models.options import Pi05Options


class LiberoOptions(Pi05Options):
    """A LIBERO episode's suite, task, seed and step limit."""

    vla_contract = LIBERO

    suite: str
    """The suite, like libero_object_swap. `rpent doctor` lists those installed."""
    task: Annotated[int, Field(ge=0)]
    """The task's number in its suite, from 0."""
    seed: Seed = 0
    """Seeds the fixtures and picks the stored initial state, number seed % count."""
    max_episode_steps: Annotated[int, Field(ge=1)] = 10_000
    """The control steps after which the episode is truncated. There are 20 a second."""
    libero_type: Literal["standard", "pro", "plus"] | None = None
    """Accepted for RPent's scripts. The suite's name and the installed LIBERO decide."""
    stock_stepping: bool = False
    """Step with robosuite's own loop, not the faster one that gives the same states."""

    def tag(self) -> str:
        return f"{self.suite.removeprefix('libero_')}_t{self.task}_s{self.seed}"

    def task_fields(self) -> dict[str, Any]:
        return self.model_dump(include={"suite", "task", "seed", "max_episode_steps"})

    def env_flags(self) -> list[str]:
        stepping = ["--stock-stepping"] * self.stock_stepping
        return [*super().env_flags(), *stepping, *self.device_flags()]

    def simulated(self) -> bool:
        return True

    def check(self) -> None:
        # Another interpreter or machine has its own LIBERO, and its env process does the check.
        if not (self.env_endpoint or self.env_python) and (suites := installed_suites()):
            check_task(self.suite, self.task, suites)
