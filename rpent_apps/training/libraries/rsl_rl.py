"""RSL-RL's `OnPolicyRunner`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import torch
from rsl_rl.runners import OnPolicyRunner

from bridges.rl.adapters.contract import group_spaces
from bridges.rl.adapters.rsl_rl import RslRlVecEnvWrapper
from rpent.errors import BadInput
from rpent.rl.env import BatchedEnv, Observations
from rpent_apps.training.configs.rsl_rl import MIRROR, RunnerCfg
from rpent_apps.training.libraries.base import Policy, Setting, memory_of


class _Runner(OnPolicyRunner):  # type: ignore[misc]
    def _configure_multi_gpu(self) -> None:
        """Connect CPU processes by Gloo. RSL-RL's own NCCL needs GPUs."""
        if self.device != "cpu" or not self.cfg["distributed"]:
            super()._configure_multi_gpu()
            return
        torch.distributed.init_process_group("gloo")
        rank, size = torch.distributed.get_rank(), torch.distributed.get_world_size()
        self.is_distributed, self.gpu_global_rank, self.gpu_world_size = True, rank, size
        self.cfg["multi_gpu"] = {"global_rank": rank, "world_size": size}

    def save(self, path: str, infos: object = None) -> None:
        """Do nothing, since training writes the checkpoints itself."""


class Learner:
    """Trains, saves and loads a policy with RSL-RL."""

    suffix = ".pt"

    def __init__(self, env: BatchedEnv, config: RunnerCfg, setting: Setting) -> None:
        self._config, self._setting = config, setting
        self.env = RslRlVecEnvWrapper(env, config.clip_actions)
        _check_symmetry(env, config)
        own = {"obs_groups": _sets(env, config), "distributed": setting.distributed}
        torch.manual_seed(setting.seed)
        self.runner = _Runner(
            self.env, config.model_dump() | own, str(setting.logs), setting.device
        )
        # Or it would log the git diff of whichever repository holds this Python environment.
        self.runner.logger.git_status_repos.clear()

    def load(self, checkpoint: Path) -> None:
        self.runner.load(str(checkpoint), map_location=self._setting.device)
        self.runner.current_learning_iteration = self._setting.done

    def save(self, file: BinaryIO) -> None:
        own = {"iter": self.runner.current_learning_iteration, "infos": None}
        torch.save(self.runner.alg.save() | own, file)

    def learn(self) -> None:
        left = self._setting.iterations - self._setting.done
        self.runner.learn(left, self._config.init_at_random_ep_len)

    def policy(self) -> Policy:
        actor = self.runner.get_inference_policy("cpu")

        def act(
            observations: Observations, state: Sequence[torch.Tensor]
        ) -> tuple[torch.Tensor, Sequence[torch.Tensor]]:
            actor.reset(hidden_state=state[0] if len(state) == 1 else tuple(state) or None)
            actions = self.env.clip(actor(observations))
            after = actor.get_hidden_state()
            actor.reset()
            return actions, [after] if len(state) == 1 else after or ()

        state = memory_of(actor.rnn.rnn) if actor.is_recurrent else {}
        return Policy(act, [actor], self.runner.cfg["obs_groups"]["actor"], state)

    def close(self) -> None:
        if self.runner.logger.writer is not None:
            self.runner.logger.writer.close()


def _sets(env: BatchedEnv, config: RunnerCfg) -> dict[str, list[str]]:
    known = env.unwrapped.single_observation_space.spaces
    needed = ["actor", "critic", *["rnd_state"] * bool(config.algorithm.rnd_cfg)]
    sets = {name: [name if name in known else "policy"] for name in needed}
    sets |= config.obs_groups.items()
    group_spaces(env, [group for groups in sets.values() for group in groups])
    return sets


def _check_symmetry(env: BatchedEnv, config: RunnerCfg) -> None:
    symmetry = config.algorithm.symmetry_cfg
    if (
        symmetry
        and symmetry.data_augmentation_func == MIRROR
        and not hasattr(env.unwrapped, "mirror")
    ):
        raise BadInput(
            "This env has no mirror(). Give symmetry_cfg a data_augmentation_func, as module:name."
        )
