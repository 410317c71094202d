"""A batched env as skrl's `Wrapper`. skrl has its own for Isaac Lab's contract."""

from __future__ import annotations

import importlib
from typing import Any

from bridges.rl.adapters.contract import check_env, group_spaces
from rpent.errors import BadInput, unknown
from rpent.rl.env import BatchedEnv

_FRAMEWORKS = ("torch", "jax", "warp")


def SkrlVecEnvWrapper(
    env: BatchedEnv, ml_framework: str = "torch", wrapper: str = "isaaclab"
) -> Any:
    """Wrap an env for skrl. The group `policy` is the observations, and `critic` the state."""
    if ml_framework not in _FRAMEWORKS:
        raise unknown("ml_framework", ml_framework, _FRAMEWORKS)
    check_env(env)
    group_spaces(env, ["policy"])
    try:
        wrappers = importlib.import_module(f"skrl.envs.wrappers.{ml_framework}")
    except ModuleNotFoundError as error:
        raise BadInput(
            f'skrl on {ml_framework} needs {error.name}. Run: pip install "skrl[{ml_framework}]"'
        ) from error
    return wrappers.wrap_env(env, wrapper, verbose=False)
