"""What the tasks share: a batch of arms whose policy steps the hand, as a `BatchedEnv`."""

from __future__ import annotations

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import mujoco
import numpy as np
import torch
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from robots._shared.cell.robot_file import RobotFile
from robots._shared.simulation.mujoco_canvas import Canvas
from robots.dual_franka.rl.chain import BatchedKinematics, Posture
from robots.dual_franka.rl.model import ARM, CAMERA
from robots.dual_franka.rl.physics import Physics
from rpent.errors import BadInput, unknown
from rpent.geometry.clusters import Indices
from rpent.geometry.vectors import Array, Mask
from rpent.rl import terms
from rpent.rl.description import EnvDescription, Term
from rpent.rl.env import EnvCfg, Observations
from rpent.rl.terms import Situation

PRIVILEGED = [Term(name="hand_position", shape=(3,)), Term(name="joint_velocity", shape=(7,))]
"""What the critic sees beyond the policy's terms."""

_IMAGE_SIZE = (360, 480)
# Sampling many start states costs as much as one, so each env keeps a few ready.
_STARTS_KEPT = 4
# Mirroring negates a vector's y, and the joints that turn about an upright axis.
_MIRROR_SIGNS = {1: [1], 2: [1, -1], 3: [1, -1, 1], 7: [-1, 1, -1, 1, -1, 1, -1]}


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each env's reward, error and termination after a step."""

    reward: Array
    error: Array
    """The distance that is left to the target."""
    terminated: Mask


class ArmEnv(gymnasium.Env, ABC):  # type: ignore[misc]
    """The base of the RL tasks: `num_envs` simulated arms, each moved by steps of its hand."""

    description: ClassVar[EnvDescription]
    device = "cpu"
    _posture: Posture
    _known: Situation

    def __init__(
        self,
        num_envs: int,
        seed: int = -1,
        render_mode: str | None = None,
        threads: int | None = None,
    ) -> None:
        """`threads` step the physics: by default one for each core."""
        if num_envs < 1:
            raise BadInput(f"num_envs must be 1 or more, not {num_envs}.")
        if render_mode not in (None, "rgb_array"):
            raise unknown("render_mode", render_mode, ["rgb_array"])
        about = self.description
        self.num_envs, self.render_mode, self.cfg = num_envs, render_mode, EnvCfg()
        self.step_dt, self.max_episode_length = about.control_period_s, about.max_steps
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / self.step_dt)}
        self.single_observation_space = gymnasium.spaces.Dict(
            [(group, _box(np.inf, about.size(group))) for group in about.observations]
        )
        self.single_action_space = _box(1.0, about.action.size)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.episode_length_buf = torch.zeros(num_envs, dtype=torch.long)
        self.physics = Physics(self._models(), self.step_dt, threads)
        self.chain = BatchedKinematics(self.physics.models[0], RobotFile.read(None).rest()[ARM])
        self.targets = np.zeros((num_envs, 3))
        self._hand_velocity = np.zeros((num_envs, 3))
        self._last_action = np.zeros((num_envs, about.action.size))
        self._canvas: Canvas | None = None
        self.reset(seed)

    def describe(self) -> EnvDescription:
        return self.description

    def seed(self, seed: int = -1) -> int:
        seed = secrets.randbits(31) if seed < 0 else seed
        self._random = np.random.default_rng(seed)
        self._starts: list[list[Array]] = [[] for _ in range(self.num_envs)]
        return seed

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        if seed is not None:
            self.seed(seed)
        self._restart(np.ones(self.num_envs, dtype=bool))
        return self._observe(), {}

    def step(self, action: torch.Tensor) -> tuple[Observations, Any, Any, Any, dict[str, Any]]:
        """The extras also hold each env's `error` in metres and `success`, before any reset."""
        before = self._truth()
        self._move(self._checked(action))
        outcome = self._judge(before, self._truth())
        self.episode_length_buf = self.episode_length_buf + 1
        late = self.episode_length_buf.numpy() >= self.max_episode_length
        truncated = late & ~outcome.terminated
        assert self.description.goal is not None
        success = outcome.error < self.description.goal.tolerance_m
        extras = {"error": _tensor(outcome.error), "success": torch.from_numpy(success)}
        if (ended := outcome.terminated | truncated).any():
            extras["final_obs"] = self._observe()
            extras["log"] = {
                "Metrics/error_m": float(outcome.error[ended].mean()),
                "Metrics/success": float(success[ended].mean()),
            }
            self._restart(ended)
        flags = torch.from_numpy(outcome.terminated), torch.from_numpy(truncated)
        return self._observe(), _tensor(outcome.reward), *flags, extras

    def mirror(
        self, observations: Observations | None, actions: torch.Tensor | None
    ) -> tuple[Observations | None, torch.Tensor | None]:
        """The observations and actions with left and right exchanged."""
        about = self.description
        if observations is not None:
            sizes = {g: [term.shape[0] for term in ts] for g, ts in about.observations.items()}
            observations = {g: _mirrored(rows, sizes[g]) for g, rows in observations.items()}
        return observations, None if actions is None else _mirrored(actions, [about.action.size])

    def render(self) -> NDArray[np.uint8] | None:
        if self.render_mode is None:
            return None
        model = self.physics.models[0]
        if self._canvas is None:
            self._canvas, self._shown = Canvas(model), mujoco.MjData(model)
        self._shown.qpos, self._shown.mocap_pos = self.physics.qpos[0], self.targets[0]
        mujoco.mj_forward(model, self._shown)
        return self._canvas.draw(self._shown, CAMERA, _IMAGE_SIZE, depth=False)[0]

    def close(self) -> None:
        self.physics.close()
        if self._canvas is not None:
            self._canvas.close()
            self._canvas = None

    @abstractmethod
    def _models(self) -> Sequence[Any]:
        """A MuJoCo model for each env. The arm's joints come first."""

    @abstractmethod
    def _draw(self, envs: Indices) -> Array:
        """A random start for each of these envs: the target and then `qpos`."""

    @abstractmethod
    def _judge(self, before: Situation, after: Situation) -> Outcome: ...

    def _truth(self) -> Situation:
        return Situation(self._posture.hand, self._hand_velocity, self.targets, self._last_action)

    def _sensed(self, truth: Situation) -> Situation:
        """The state as the policy senses it, which a task may add noise to."""
        return truth

    def _checked(self, action: torch.Tensor) -> Array:
        values: Array = action.detach().cpu().numpy().astype(np.float64)
        if values.shape != self.action_space.shape:
            raise BadInput(f"Actions must be {self.action_space.shape}, not {values.shape}.")
        if np.isnan(values).any():
            raise BadInput("An action is NaN. If training has diverged, lower its learning rate.")
        return terms.bounded(values)

    def _move(self, action: Array) -> None:
        before = self._posture
        setpoints = terms.hand_setpoint(self.description.action, action, self._known)
        self.physics.step(self.chain.step(before, setpoints))
        self._posture = self.chain.posture(self.physics.qpos[:, :7].copy())
        self._hand_velocity = (self._posture.hand - before.hand) / self.step_dt
        self._last_action = action

    def _restart(self, which: Mask) -> None:
        starts = self._next_starts(np.flatnonzero(which))
        self.targets[which], self.physics.qpos[which] = starts[:, :3], starts[:, 3:]
        self.physics.qvel[which] = self._hand_velocity[which] = self._last_action[which] = 0
        self.episode_length_buf = self.episode_length_buf * torch.from_numpy(~which)
        self._posture = self.chain.posture(self.physics.qpos[:, :7].copy())

    def _next_starts(self, envs: Indices) -> Array:
        if not all(self._starts[env] for env in envs):
            wanted = np.repeat(range(self.num_envs), [_STARTS_KEPT - len(s) for s in self._starts])
            for env, start in zip(wanted, self._draw(wanted), strict=True):
                self._starts[env].append(start)
        return np.array([self._starts[env].pop() for env in envs])

    def _observe(self) -> Observations:
        """Each group's observations. The critic's has the joint velocities as its last term."""
        truth, groups = self._truth(), self.description.observations
        self._known = self._sensed(truth)
        critic = [terms.observe(groups["critic"][:-1], truth), self.physics.qvel[:, :7]]
        self.obs_buf: Observations = {
            "policy": _tensor(terms.observe(groups["policy"], self._known)),
            "critic": _tensor(np.concatenate(critic, axis=1)),
        }
        return self.obs_buf


def _box(bound: float, size: int) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(-bound, bound, (size,), np.float32)


def _tensor(values: Array) -> torch.Tensor:
    return torch.from_numpy(values.astype(np.float32))


def _mirrored(rows: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
    return rows * rows.new_tensor([sign for size in sizes for sign in _MIRROR_SIGNS[size]])
