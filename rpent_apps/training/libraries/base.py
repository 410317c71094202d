"""The interface that training needs of each RL library."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Protocol

from rpent.rl.env import BatchedEnv, Observations
from rpent_apps.training import Library
from rpent_apps.training.configs.base import AgentConfig

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class Setting:
    """What every learner is told: its log folder, iterations, seed and device."""

    logs: Path
    """A folder for the library's TensorBoard events, and whatever else it writes."""
    iterations: int
    """The total, including those that are `done`."""
    done: int = 0
    seed: int = 0
    device: str = "cpu"
    distributed: bool = False


@dataclass(frozen=True)
class Policy:
    """A trained actor without its noise, on the CPU, in a form that torch can trace."""

    act: Callable[[Observations, Sequence[Tensor]], tuple[Tensor, Sequence[Tensor]]]
    """Maps observations and a recurrent state to actions and the next state."""
    modules: Sequence[nn.Module]
    """Every module that `act` calls."""
    groups: Sequence[str] = ("policy",)
    state: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """As in `PolicyDescription`."""


class AnyLearner(Protocol):
    """One RL library's trainer, behind the methods that training and export call."""

    suffix: str
    """The file suffix of its checkpoints, which are in the library's own format."""

    def load(self, checkpoint: Path) -> None: ...

    def save(self, file: BinaryIO) -> None: ...

    def learn(self) -> None:
        """Run the iterations that are left. The env may end this early, by raising in `step`."""

    def policy(self) -> Policy:
        """The trained actor, for export. The learner cannot train after this."""

    def close(self) -> None:
        """Complete the logs."""


def make_learner(
    library: Library, env: BatchedEnv, config: AgentConfig, setting: Setting
) -> AnyLearner:
    module = importlib.import_module(f"{__package__}.{library}")
    learner: AnyLearner = module.Learner(env, config, setting)
    return learner


def memory_of(rnn: nn.RNNBase) -> dict[str, tuple[int, int]]:
    return dict.fromkeys("hc" if rnn.mode == "LSTM" else "h", (rnn.num_layers, rnn.hidden_size))
