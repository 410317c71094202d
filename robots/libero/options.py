"""The flags of a LIBERO episode."""

import functools
import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from robots.libero.bddl import check_problem
from robots.libero.names import OWN_SUITE, SETTLING_STEPS
from robots.libero.suites import check_task, installed_suites
from rpent.arguments import Seed
from rpent.errors import BadInput
from skills.models.contract import LIBERO, Contract
from skills.models.options import Pi05Options

_OPENPI: dict[str, Any] = {
    "settling_steps": 10,
    "wording": "benchmark",
    "vla_image_size": 224,
    "vla_force_stop": "off",
}
_OPENPI_STEP_LIMITS = {
    "libero_spatial": 220,
    "libero_object": 280,
    "libero_goal": 300,
    "libero_10": 520,
    "libero_90": 400,
}

log = logging.getLogger(__name__)


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


class LiberoOptions(Pi05Options):
    """A LIBERO episode's suite, task, seed and step limit."""

    vla_contract = LIBERO
    task_file_flag = "bddl"
    inert_flags = ("libero_type",)
    earlier_defaults: ClassVar[Mapping[str, Any]] = {"start": "stored"}

    suite: str | None = None
    """The suite, like libero_object_swap. `rpent doctor` lists those installed."""
    task: Annotated[int, Field(ge=0)] | None = None
    """The task's number in its suite, from 0."""
    bddl: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] | None = None
    """A task file of your own, in place of --suite and --task. For eval, also a folder of them."""
    seed: Seed = 0
    """Seeds the fixtures and picks the stored initial state, number seed % count."""
    max_episode_steps: Annotated[int, Field(ge=1)] = 10_000
    """The control steps after which the episode is truncated. There are 20 a second. With
    --planner policy, the default is openpi's for the suite."""
    libero_type: Literal["standard", "pro", "plus"] | None = None
    """Accepted for RPent's scripts. The suite's name and the installed LIBERO decide."""
    stock_stepping: bool = False
    """Step with robosuite's own loop, not the faster one that gives the same states."""
    until_finish: bool = False
    """Go on after the goal is first met, until the planner ends. Sweeps then also score clean."""
    settling_steps: Annotated[int, Field(ge=1, le=1000)] = SETTLING_STEPS
    """The idle control steps before the first observation. With --planner policy, 10."""
    wording: Literal["file", "benchmark"] = "file"
    """The instruction of the task's file or, as with --planner policy, of LIBERO's list."""
    start: Literal["stock", "stored"] = "stock"
    """Whether the hand settles as in stock LIBERO, or stays at the stored state's pose, a few
    millimetres away. Runs whose records lack this flag began the second way."""
    vla_image_size: Annotated[int, Field(ge=16, le=256)] = 256
    """The side of the VLA's images, in pixels. With --planner policy, 224."""
    vla_chunk_actions: Annotated[int, Field(ge=1, le=1000)] = 5
    """How many actions of each chunk are run before the VLA looks again."""
    vla_force_stop: Literal["on", "off"] = "on"
    """Whether pressing with over 100 N for a second stops the VLA. With --planner policy, off."""

    @model_validator(mode="after")
    def _names_one_task(self) -> Self:
        for name in ("suite", "task"):
            if self.bddl is not None and getattr(self, name) is not None:
                raise ValueError(f"--bddl is the task. Leave out --{name}")
            if self.bddl is None and getattr(self, name) is None:
                raise ValueError(f"--{name} is required, unless --bddl names a task file")
        return self

    def tag(self) -> str:
        if (own := self.task_file) is None:
            return f"{str(self.suite).removeprefix('libero_')}_t{self.task}_s{self.seed}"
        name = re.sub(r"\W+", "_", own.name)[:40]
        return f"{OWN_SUITE}_{name}_{own.sha256[:8]}_s{self.seed}"

    def task_fields(self) -> dict[str, Any]:
        fields = self.model_dump(include={"suite", "task", "seed", "max_episode_steps"})
        if (own := self.task_file) is not None:
            fields |= {"suite": OWN_SUITE, "task": own.name, "bddl_sha256": own.sha256}
        protocol = {"settling_steps", "wording"}
        fields |= self.model_dump(include=protocol, exclude_defaults=True)
        return fields | ({"until_finish": True} if self.until_finish else {})

    def load_fields(self) -> dict[str, Any]:
        fields = self.task_fields()
        if self.task_file is not None:
            del fields["bddl_sha256"]
            fields["bddl_text"] = self.task_file.text
        elif self.start == "stored" and not self.stock_stepping:
            fields["start"] = self.start
        return fields

    def for_policy(self) -> Self:
        """The settings of openpi's LIBERO evaluation, for the flags that were not given."""
        usual = _OPENPI.copy()
        if limit := _OPENPI_STEP_LIMITS.get("_".join(str(self.suite).split("_")[:2])):
            usual["max_episode_steps"] = limit
        return self.model_copy(update={k: usual[k] for k in usual.keys() - self.model_fields_set})

    def policy_contract(self) -> Contract:
        image = (self.vla_image_size, self.vla_image_size, 3)
        shapes = {**LIBERO.observation, "main_images": image, "wrist_images": image}
        return replace(LIBERO, observation=shapes)

    def check_env(self, meta: Mapping[str, Any]) -> None:
        if (steps := meta.get("settling_steps", SETTLING_STEPS)) != self.settling_steps:
            raise BadInput(
                f"The env server settles for {steps} steps. Give --settling-steps {steps}."
            )

    def ends_when_solved(self) -> bool:
        return not self.until_finish

    def env_flags(self) -> list[str]:
        fields = self.load_fields() | ({"stock_stepping": True} if self.stock_stepping else {})
        named = {f"--{name.replace('_', '-')}": value for name, value in fields.items()}
        flags = [flag if value is True else f"{flag}={value}" for flag, value in named.items()]
        return [*flags, *self.device_flags()]

    def simulated(self) -> bool:
        return True

    def check(self) -> None:
        if self.libero_type == "plus":
            _warn_once("--libero-type plus has no effect: LIBERO-Plus's perturbations are not run.")
        if self.task_file is not None:
            check_problem(self.task_file.text, self.bddl)
        # Another interpreter or machine has its own LIBERO, and its env process does the check.
        elif not (self.env_endpoint or self.env_python) and (suites := installed_suites()):
            check_task(str(self.suite), self.task or 0, suites)
