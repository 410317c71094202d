"""What a robot package tells the rest of the product through `get_env_spec()`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from rpent.contracts import NATIVE, ContractName, native_only
from rpent.files.jsonfiles import read_text
from rpent.files.task_file import TaskFile
from rpent.installation import stack_python
from rpent.toolsets import Toolset

if TYPE_CHECKING:
    from rpent.demonstration import Demonstration
    from rpent.episode.models import ModelSource
    from rpent.plant import Plant
    from rpent.records.run import Run
    from rpent.rl.task import RlTask
    from rpent.robot import Robot
    from rpent.tool import Tool

Instruction = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)
]


class RobotOptions(BaseModel):
    """The flags of one episode. A robot's subclass adds its own, each with a docstring."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, validate_by_name=True
    )
    task_file_flag: ClassVar[str | None] = None
    """The field that names a task file of the user's own, in place of the suite and the task. It
    is also such a file's suffix. A sweep may be given a folder of them."""
    inert_flags: ClassVar[tuple[str, ...]] = ()
    """The fields that are accepted and have no effect. A sweep's summary gives them as null."""
    earlier_defaults: ClassVar[Mapping[str, Any]] = {}
    """How a run behaved whose records lack a flag, where that is not today's default."""

    env_endpoint: str | None = None
    """Attach to a running env server at [http|socket://]HOST:PORT. It is not reset."""
    env_python: str | None = None
    """The Python interpreter of the env process, if not this one."""
    contract: Annotated[ContractName, AfterValidator(native_only)] = NATIVE
    """What the agent may see. Most robots have only native: all that they sense."""
    depth_noise: Literal["d455"] | None = None
    """Give a simulated robot's depth images the noise and holes of this real camera."""
    toolset: Toolset = "all"
    """The tools that the agent is shown: the few task-level ones, or all."""
    # The field cannot be called `instruction`, since some robots' options have a method of that
    # name.
    own_instruction: Instruction | None = Field(default=None, alias="instruction")
    """What the agent is told, in place of the task's instruction. A simulator's goal stays."""

    @cached_property
    def task_file(self) -> TaskFile | None:
        """The user's own task, if there is one. Its run keeps a copy that no tool can read."""
        path: Path | None = getattr(self, self.task_file_flag) if self.task_file_flag else None
        return None if path is None else TaskFile(path.stem, read_text(path))

    def tag(self) -> str:
        """The episode's short name, used in file names."""
        raise NotImplementedError

    def task_fields(self) -> dict[str, Any]:
        """The fields that identify the task. The env's `env.get_env_meta` must report the same."""
        raise NotImplementedError

    def load_fields(self) -> dict[str, Any]:
        """The arguments of `env.load`."""
        return self.task_fields()

    def replay_fields(self, halts: Sequence[int]) -> dict[str, Any]:
        """The task that the verify service is given. `halts` counts the actions up to each step."""
        return self.load_fields()

    def for_policy(self) -> Self:
        """These flags with the defaults of the benchmark's protocol, for `--planner policy`."""
        return self

    def ends_when_solved(self) -> bool:
        """False under `--until-finish`. Sweeps then also score `clean`."""
        return True

    def prompt_fields(self) -> dict[str, Any]:
        """The values of the placeholders in the robot's prompt sections."""
        return self.task_fields()

    def env_flags(self) -> list[str]:
        """The command line of the env process."""
        return [f"--{name.replace('_', '-')}={v}" for name, v in self.task_fields().items()]

    def models(self) -> Sequence[ModelSource]:
        """The models that the flags configure. Raises `BadInput` for one that cannot be had."""
        return ()

    def tools(self) -> Sequence[Tool]:
        """The tools that the flags add to the robot's own."""
        return ()

    def files(self) -> Sequence[Path]:
        """Files that the outcome depends on, besides those of flags that are a `Path`."""
        return ()

    def simulated(self) -> bool:
        """Whether nothing real moves, and the same actions always give the same episode."""
        return False

    def locked(self) -> bool:
        """Whether an export has locked the tools' schemas, which are then listed as they are."""
        return False

    def check(self) -> None:
        """Raise `BadInput` if the task cannot run, without starting anything."""

    def doctor(self) -> Iterable[Check] | None:
        """What `rpent doctor` shows in place of the spec's checks, if the flags name devices."""
        return None

    def check_env(self, meta: Mapping[str, Any]) -> None:
        """Raise `BadInput` if the env must not be used, given its `env.get_env_meta`."""

    @classmethod
    def sweep_axes(cls) -> dict[str, str]:
        """The field that a sweep sets for each of "suite", "task" and "seed" that the robot has."""
        usual = [("suite", "suite"), ("task", "task_id"), ("task", "task"), ("seed", "seed")]
        return {axis: name for axis, name in usual if name in cls.model_fields}


@dataclass(frozen=True)
class Check:
    """One line of `rpent doctor`."""

    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class EnvSpec:
    """A robot's declaration: its name, flags, env module and optional features."""

    name: str
    summary: str
    options: type[RobotOptions]
    env_module: str
    """The module that runs as the env process."""
    prompt_dir: Path | None = None
    """Markdown sections that join, or replace, the shared ones."""
    plan_dir: Path | None = None
    """The Flash plans that ship with the robot."""
    audit_fields: Callable[[Run], Mapping[str, Any]] | None = None
    """The robot's own keys in the audit file."""
    verify_module: str | None = None
    """The service that `rpent verify` starts. Its `verify.replay(task_fields, actions)` runs the
    stock simulator, and returns `success`, `steps`, `versions` and `positions`: for a key of a
    step's `state`, the hand's position at the start and after each action."""
    tasks: Callable[[], Mapping[str, Mapping[int, str]]] | None = None
    """A simulated robot's instructions, by suite and task. With them it can be served with no
    task, and `start_task` fills in its `sweep_axes`."""
    judged_by_operator: bool = False
    """Whether the outcome is the operator's verdict, in place of a simulator's check."""
    reset_robot: Callable[[Any], str] | None = None
    """Declares that such a robot can explore with its operator's help. Given a `Context`, it takes
    the arms to their start, and returns "reached" or why it stopped. The env must serve
    `safety.check_sensors`."""
    on_plant: Callable[[Plant], Robot] | None = None
    """Makes the robot on a `Plant` that someone else runs, such as an evaluator's simulator."""
    hides_success: bool = False
    """Whether the simulator's check is hidden from the agent. The env gives it as `solved`."""
    stack: str | None = None
    """The folder under a clone's `.venvs/` whose Python runs the env, unless a flag names one."""
    doctor: Callable[[], Sequence[Check]] | None = None
    commands: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """Subcommands of the robot's own, run as `rpent <robot> <command>`."""
    rl_tasks: Callable[[], Sequence[RlTask]] | None = None
    """What `rpent train` can teach the robot. Listing them imports no simulator and no torch."""
    diagnoses: bool = False
    """Whether the verify service also has `verify.diagnose(task_fields, actions)`, which says
    why an episode failed. See `robots._shared.diagnosis`."""
    policy_call: Callable[[str], tuple[str, Mapping[str, Any]]] | None = None
    """Given the instruction, the tool and arguments by which `--planner policy` lets the VLA act.
    The call is repeated for as long as it ends with `max_chunks`."""
    demonstration: Callable[[], type[Demonstration]] | None = None
    """The layout of `rpent export lerobot`, if the robot's policies have one of their own."""
    shared_plans: Callable[[str], Sequence[str]] = lambda task: ()
    """For a task that has no plan in `plan_dir`: the plans there with its goal, the best first."""

    def python(self, given: str | None) -> str | None:
        """The interpreter of the robot's services. None is this one."""
        return given or (self.stack and stack_python(self.stack))
