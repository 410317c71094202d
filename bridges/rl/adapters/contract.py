"""The env checks and observation helpers that the adapters share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gymnasium import spaces

from rpent.errors import BadInput, unknown
from rpent.rl.env import BatchedEnv

_NEEDED = ("num_envs", "device", "single_observation_space", "single_action_space", "step", "reset")


def check_env(env: Any, *also_needed: str) -> None:
    """Raise unless the env has the attributes of an Isaac Lab env. Its class does not matter."""
    inner = getattr(env, "unwrapped", env)
    missing = [name for name in ("unwrapped", *_NEEDED, *also_needed) if not hasattr(inner, name)]
    if missing:
        fault = f"it has no {', '.join(missing)}"
    elif not isinstance(inner.single_observation_space, spaces.Dict):
        fault = "its single_observation_space is not a Dict of groups, such as 'policy'"
    else:
        return
    raise BadInput(
        f"{type(inner).__name__} is not a batched env with Isaac Lab's contract: {fault}. "
        "rpent.rl.env.BatchedEnv lists what is needed."
    )


def group_spaces(env: BatchedEnv, groups: Iterable[str]) -> dict[str, Any]:
    known = env.unwrapped.single_observation_space.spaces
    for group in groups:
        if group not in known:
            raise unknown("observation group", group, known)
    return {group: known[group] for group in groups}


def bootstraps_time_outs(env: BatchedEnv) -> bool:
    """Whether the time limit only cuts episodes short, and is no part of the task."""
    return not getattr(getattr(env.unwrapped, "cfg", None), "is_finite_horizon", False)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Apply `function` to a tensor, or to each in a dict of any depth."""
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, value) for key, value in tree.items()}
    return function(tree)
