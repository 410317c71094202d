"""The flags of an exploration, and what is refused before anything starts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from pydantic import BaseModel, ConfigDict, Field

from rpent.contracts import NATIVE
from rpent.errors import BadInput
from rpent_apps.evaluation.sweep.grid import parse_values

if TYPE_CHECKING:
    from rpent.spec import EnvSpec, RobotOptions

TRIAL_SEEDS = "10-29"


class ExploreFlags(BaseModel):
    """An exploration's limits on sessions and attempts, and how its results are merged."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    explore_sessions: Annotated[int, Field(ge=1, le=999)] = 3
    """The most sessions. Each has a fresh agent, with its own turns, time and budget."""
    explore_attempts_per_session: Annotated[int, Field(ge=0)] = 5
    """The most attempts in a session; 0 is no limit."""
    auto_merge_memory: Annotated[bool | None, Parameter(negative="--no-auto-merge-memory")] = None
    """Merge what was learnt at the end. Default: on, unless an operator judges the robot."""
    trial_seeds: str = TRIAL_SEEDS
    """The seeds on which a new Flash plan must do as well as the one that it would replace."""


def parse_seeds(text: str) -> list[int]:
    values = parse_values("--trial-seeds", text)
    if words := [value for value in values if isinstance(value, str) or value >= 2**32]:
        raise BadInput(f"--trial-seeds {words[0]}: give seeds and ranges, like {TRIAL_SEEDS}.")
    return list(map(int, values))


def check_robot(spec: EnvSpec, options: RobotOptions) -> None:
    if options.contract != NATIVE:
        raise BadInput(
            f"Under the {options.contract} contract an agent has no memory, so it cannot "
            "--explore. Give --contract native."
        )
    needs_hands = spec.judged_by_operator or not options.simulated()
    if needs_hands and not (spec.judged_by_operator and spec.reset_robot):
        raise BadInput(
            f"The {spec.name} robot does not declare support for exploration with an operator. "
            "Its EnvSpec needs judged_by_operator and reset_robot."
        )
