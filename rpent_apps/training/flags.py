"""The flags of `rpent train` and `rpent play`. Isaac Lab's take underscores or dashes."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from pydantic import BaseModel, Field, PositiveInt

from rpent_apps.training import Library

NUM_ENVS = 256

Seed = Annotated[int, Field(ge=0, lt=2**31)]


def _spelt(name: str) -> Any:
    return Parameter(name=f"--{name}", alias=f"--{name.replace('_', '-')}")


class TrainFlags(BaseModel, use_attribute_docstrings=True):
    """The flags of `rpent train`."""

    rl_library: Annotated[Library, _spelt("rl_library")]
    """Whose PPO trains."""
    task: str
    """reach, push, or one that --external_callback registers."""
    agent: str | None = None
    """The library's config: a YAML file, or module:name. Each run keeps its own as agent.yaml."""
    num_envs: Annotated[PositiveInt | None, _spelt("num_envs")] = None
    """Default: 256."""
    max_iterations: Annotated[PositiveInt | None, _spelt("max_iterations")] = None
    """In all, with those of a resumed run. Default: the config's."""
    seed: Seed | None = None
    """Default: the config's."""
    output_dir: Path | None = None
    """A new folder for the run. Default: one under logs/."""
    save_interval: Annotated[PositiveInt | None, _spelt("save_interval")] = None
    """The iterations between checkpoints. Default: the config's, or 50."""
    resume: bool = False
    """Go on with the run in --output-dir or, in a new folder, with the latest under logs/."""
    load_run: Annotated[str | None, _spelt("load_run")] = None
    """Resume this run: its folder, or a regular expression for its name."""
    load_checkpoint: Annotated[str | None, _spelt("load_checkpoint")] = None
    """Resume from the latest checkpoint whose name matches this regular expression."""
    video: bool = False
    """Film the first env into videos/."""
    video_length: Annotated[PositiveInt, _spelt("video_length")] = 200
    """The steps of a clip."""
    video_interval: Annotated[PositiveInt, _spelt("video_interval")] = 2000
    """The steps from the start of one clip to the next."""
    export_io_descriptors: Annotated[bool, _spelt("export_io_descriptors")] = False
    """Describe the env's observations and actions in io_descriptors.yaml."""
    external_callback: Annotated[str | None, _spelt("external_callback")] = None
    """A function to call first, as module.name, which registers your tasks."""
    device: str = "cpu"
    """Where the networks learn."""
    distributed: bool = False
    """Train as one of the processes that torchrun starts."""


class PlayFlags(BaseModel, use_attribute_docstrings=True):
    """The flags of `rpent play`."""

    rl_library: Annotated[Library | None, _spelt("rl_library")] = None
    """Look only at this library's runs."""
    task: str | None = None
    """Look only at this task's runs. A run that is named by its folder plays this task."""
    load_checkpoint: Annotated[str | None, _spelt("load_checkpoint")] = None
    """Export and play the latest checkpoint whose name matches this regular expression."""
    num_envs: Annotated[PositiveInt, _spelt("num_envs")] = NUM_ENVS
    """Each plays one episode."""
    seed: Seed = 1000
    """That of the episodes."""
    video: bool = False
    """Film the first env into the run's videos/."""
    video_length: Annotated[PositiveInt, _spelt("video_length")] = 200
    """The steps of the clip."""
    external_callback: Annotated[str | None, _spelt("external_callback")] = None
    """A function to call first, as module.name, which registers your tasks."""
