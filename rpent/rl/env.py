"""The batched env of reinforcement learning, as Isaac Lab has it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import gymnasium
    import numpy as np
    from numpy.typing import NDArray
    from torch import Tensor

Observations = dict[str, Any]
"""Groups by name: always `policy`, and perhaps a privileged `critic`. A group is a tensor with a
row for each env, or a dict of such tensors."""


@dataclass(frozen=True)
class EnvCfg:
    """What adapters read of an env's `cfg`."""

    is_finite_horizon: bool = False
    """Whether the time limit is part of the task. If so, a time-out is not bootstrapped."""
    compute_final_obs: bool = True
    """Whether `step` gives `extras["final_obs"]`."""


class BatchedEnv(Protocol):
    """Many copies of a task that step together. It may stand behind gymnasium wrappers, so step
    the outer object and read the attributes from `unwrapped`.

    An env may also have:

    - `describe() -> EnvDescription`, without which its policies export but cannot become tools;
    - `mirror(observations, actions)`, which gives both as the task's mirror image would have them.
      Either may be None, and stays so.
    """

    num_envs: int
    device: str
    cfg: Any
    """It has the fields of `EnvCfg`, at least."""
    single_observation_space: gymnasium.spaces.Dict
    """One env's observation space, by group."""
    single_action_space: gymnasium.Space
    observation_space: gymnasium.Space
    """The batch's observation space. Isaac Lab's envs differ on whether it has every group."""
    action_space: gymnasium.Space
    max_episode_length: int
    episode_length_buf: Tensor
    """(num_envs,): each episode's steps so far. A library may set it, to stagger the time-outs."""
    step_dt: float
    """The control period in seconds."""
    obs_buf: Observations
    """What `reset` or `step` last returned."""
    render_mode: str | None

    @property
    def unwrapped(self) -> BatchedEnv: ...

    def seed(self, seed: int = -1) -> int:
        """Seed the env, at random for -1, and return the seed."""

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Start every env's episode afresh. Gives the observations and extras."""

    def step(self, action: Tensor) -> tuple[Observations, Tensor, Tensor, Tensor, dict[str, Any]]:
        """Give observations, then reward, terminated and truncated, each (num_envs,), and extras.

        An env whose episode ends is reset at once, so its observation is the next episode's first.
        In a step where some end, the extras may hold `final_obs`, every env's observations before
        any reset, and `log`, named means over the episodes that ended. Any other extra has a row
        for each env.
        """

    def render(self) -> NDArray[np.uint8] | None:
        """An RGB image of the first env, if `render_mode` is "rgb_array"."""

    def close(self) -> None: ...
