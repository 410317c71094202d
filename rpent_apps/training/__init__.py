"""Trains policies with RL-Games, RSL-RL, skrl or Stable-Baselines3, and exports them."""

from importlib.util import find_spec
from typing import Literal

from rpent.errors import missing_extra

Library = Literal["rl_games", "rsl_rl", "skrl", "sb3"]
"""The RL libraries. Each has a module in `configs`, `libraries` and `bridges.rl.adapters`."""


def require_extra(purpose: str, library: Library | None = None) -> None:
    package = "stable_baselines3" if library == "sb3" else library
    needed = ["torch", "gymnasium", "onnx", "onnxruntime", "tensorboard", package]
    if not all(find_spec(name) for name in needed if name):
        raise missing_extra("rl", purpose)
