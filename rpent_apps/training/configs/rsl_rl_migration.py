"""Brings a config that was written for RSL-RL 2, 3 or 4 up to version 5."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

_ROLES = ("actor", "critic")
_NOISE = ("init_noise_std", "noise_std_type", "state_dependent_std")
_MODELS = {"ActorCritic": "MLPModel", "ActorCriticRecurrent": "RNNModel"}

log = logging.getLogger(__name__)


def migrate(content: Mapping[str, Any]) -> dict[str, Any]:
    """A migrated copy, with a warning for each change. Where old and new disagree, new wins."""
    config = _filled(content)
    if isinstance(config.get("policy"), Mapping):
        _warn("`policy`", 4, "`actor` and `critic`")
        policy = _filled(config.pop("policy"))
        config = {role: _model_of(policy, role) for role in _ROLES} | config
    if isinstance(groups := config.get("obs_groups"), Mapping) and "policy" in groups:
        _warn("`obs_groups.policy`", 4, "`obs_groups.actor`")
        others = {name: value for name, value in groups.items() if name != "policy"}
        config["obs_groups"] = {"actor": groups["policy"]} | others
    normalization = {}
    if "empirical_normalization" in config:
        _warn("`empirical_normalization`", 4, "each model's `obs_normalization`")
        normalization = {"obs_normalization": config.pop("empirical_normalization")}
    for role in _ROLES:
        if isinstance(model := config.get(role, {}), Mapping):
            config[role] = normalization | _with_distribution(_filled(model), role)
    return config


def _model_of(policy: Mapping[str, Any], role: str) -> dict[str, Any]:
    """The actor's or critic's part of `policy`. An unknown key is kept, for validation to name."""
    other = "critic_" if role == "actor" else "actor_"
    model = {k.removeprefix(f"{role}_"): v for k, v in policy.items() if not k.startswith(other)}
    if "rnn_hidden_size" in model:
        model["rnn_hidden_dim"] = model.pop("rnn_hidden_size")
    kind = str(model.get("class_name", "ActorCritic"))
    model["class_name"] = _MODELS.get(kind, kind)
    noise = _take_noise(model)
    return model | ({"distribution_cfg": _gaussian(noise)} if role == "actor" else {})


def _with_distribution(model: dict[str, Any], role: str) -> dict[str, Any]:
    noise = _take_noise(model)
    stochastic = model.pop("stochastic", role == "actor" and bool(noise))
    if stochastic and "distribution_cfg" not in model:
        _warn(f"`{role}.stochastic`", 5, f"`{role}.distribution_cfg`")
        model["distribution_cfg"] = _gaussian(noise)
    return model


def _take_noise(model: dict[str, Any]) -> dict[str, Any]:
    return {key: model.pop(key) for key in _NOISE if key in model}


def _gaussian(noise: Mapping[str, Any]) -> dict[str, Any]:
    prefix = "Heteroscedastic" if noise.get("state_dependent_std") else ""
    return {
        "class_name": f"{prefix}GaussianDistribution",
        "init_std": noise.get("init_noise_std", 1.0),
        "std_type": noise.get("noise_std_type", "scalar"),
    }


def _filled(section: Mapping[str, Any]) -> dict[str, Any]:
    """Isaac Lab saves a setting that is not set as null or as {}."""
    return {key: value for key, value in section.items() if value not in (None, {})}


def _warn(old: str, version: int, new: str) -> None:
    log.warning("%s is from before RSL-RL %d. It was read as %s.", old, version, new)
