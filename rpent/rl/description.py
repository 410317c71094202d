"""What an exported policy's inputs and outputs mean. It is stored inside the ONNX file."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from rpent.files.jsonfiles import check_version
from rpent.files.validation import validated

if TYPE_CHECKING:
    from rpent.rl.env import BatchedEnv

FORMAT_VERSION = 1
METADATA_KEY = "rpent.policy"
"""The entry of an ONNX file's `metadata_props` that holds a `PolicyDescription` as JSON."""
OBSERVATION, ACTIONS = "obs", "actions"
"""The ONNX names of the input, if there is only one, and of the output."""

Point = tuple[float, float, float]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Term(_Part):
    """One term of an observation group. A group is its terms concatenated."""

    name: str
    """A tool can supply those in `rpent.rl.terms.TERMS`."""
    shape: tuple[PositiveInt, ...]
    scale: float = 1.0
    """The policy sees the value, in metres and seconds, times this."""


class Action(_Part):
    """The meaning and size of a policy's action vector."""

    kind: str
    """A tool can run those in `rpent.rl.terms.STEPS`."""
    size: PositiveInt
    scale: PositiveFloat = 1.0
    """For a step of the hand, the longest one in metres."""


class Goal(_Part):
    """The targets that a policy was trained on, in its arm's base frame."""

    low: Point
    high: Point
    tolerance_m: PositiveFloat
    object_radius_m: tuple[PositiveFloat, PositiveFloat] | None = None
    """The range of the object's radius, if the task moves an object to the target."""


class EnvDescription(_Part):
    """An env's observations, action and goal, as `--export_io_descriptors` also writes them."""

    format_version: Literal[1] = 1
    task: str
    robot: str | None = None
    """The robot that can run the task's policies as tools."""
    summary: str = ""
    """What the tool does, for the agent."""
    control_period_s: PositiveFloat
    max_steps: PositiveInt
    observations: dict[str, list[Term]]
    action: Action
    goal: Goal | None = None

    def size(self, group: str) -> int:
        return sum(math.prod(term.shape) for term in self.observations[group])


class PolicyDescription(_Part):
    """An exported policy and its env. Every input and output is float32, in batches of any size."""

    format_version: Literal[1] = 1
    env: EnvDescription
    library: str
    iterations: int | None = None
    """How long it was trained."""
    inputs: Annotated[dict[str, list[str]], Field(min_length=1)] = {OBSERVATION: ["policy"]}
    """For each ONNX input, the groups that it holds side by side. They go in unnormalised.
    `actions` is the mean of the policy's distribution, clipped only if its library clipped it."""
    state: dict[str, tuple[PositiveInt, PositiveInt]] = {}
    """A recurrent policy's memory, as layers and width by name: `h`, and for an LSTM also `c`.
    It is (layers, batch, width), starts as zeros, goes in as `h_in` and comes out as `h_out`."""

    @model_validator(mode="after")
    def _inputs_are_groups(self) -> PolicyDescription:
        for name, groups in self.inputs.items():
            if missing := set(groups) - set(self.env.observations):
                raise ValueError(f"the input {name} holds {min(missing)!r}, which is no group")
        return self

    def terms(self, name: str) -> list[Term]:
        """The terms that an input concatenates."""
        return [term for group in self.inputs[name] for term in self.env.observations[group]]

    def input_size(self, name: str) -> int:
        return sum(map(self.env.size, self.inputs[name]))

    @property
    def input_names(self) -> list[str]:
        return [*self.inputs, *(f"{name}_in" for name in self.state)]

    @property
    def output_names(self) -> list[str]:
        return [ACTIONS, *(f"{name}_out" for name in self.state)]


def read_description(content: Mapping[str, Any], source: Path | str) -> PolicyDescription:
    check_version(content, Path(source), FORMAT_VERSION)
    return validated(PolicyDescription, content, source)


def describe_env(env: BatchedEnv, task: str) -> EnvDescription:
    """The env's own description under this task's name, or else one made from its spaces."""
    env = env.unwrapped
    if hasattr(env, "describe"):
        own: EnvDescription = env.describe()
        return own.model_copy(update={"task": task})
    groups = env.single_observation_space.items()
    return EnvDescription(
        task=task,
        control_period_s=env.step_dt,
        max_steps=env.max_episode_length,
        observations={name: _terms(name, space) for name, space in groups},
        action=Action(kind="native", size=math.prod(env.single_action_space.shape)),
    )


def _terms(name: str, space: Any) -> list[Term]:
    parts = space.items() if space.shape is None else [(name, space)]
    return [Term(name=part_name, shape=part.shape) for part_name, part in parts]
