"""Loads a RoboCasa kitchen, or says what is missing."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

from robots.robocasa.cameras import with_cameras
from robots.robocasa.names import STAND_IN
from rpent.errors import BadInput, missing_extra, unknown

# RoboCasa's negative numbers name groups of layouts and styles.
_SPLITS: dict[str, dict[str, Any]] = {
    "target": {
        "obj_instance_split": "target",
        "layout_and_style_ids": [(number, number) for number in range(1, 11)],
    },
    "pretrain": {"obj_instance_split": "pretrain", "layout_ids": -2, "style_ids": -2},
    "all": {"layout_ids": -3, "style_ids": -3},
}
# One folder from each asset download that every kitchen needs.
_ASSET_FOLDERS = ("textures", "fixtures/sinks", "objects/objaverse", "objects/lightwheel")
_GET_ASSETS = (
    "Download them (10 GB) with `robocasa-download-assets --assets-path DIR --no-macros -y`, "
    "and set ROBOCASA_ASSETS_PATH=DIR."
)


def load_kitchen(task_name: str, split: str, seed: int, settings: dict[str, Any]) -> Any:
    """A new env after its first reset, which draws the layout, the style and the objects."""
    tasks = kitchen_tasks()
    if task_name not in tasks:
        raise unknown("task", task_name, [STAND_IN, *tasks], listed_by="rpent robocasa tasks")
    if split not in _SPLITS:
        raise unknown("split", split, _SPLITS)
    if problems := obstacles():
        raise BadInput(
            f"{task_name} cannot be loaded. {' '.join(problems)} "
            f"--task-name {STAND_IN} runs as things are."
        )
    try:
        env = tasks[task_name](seed=seed, **_SPLITS[split], **settings)
        env.set_xml_processor(with_cameras)
        env.reset()
    except FileNotFoundError as error:
        raise BadInput(f"The kitchen assets lack {error.filename}. {_GET_ASSETS}") from error
    return env


def kitchen_tasks() -> dict[str, Any]:
    """Each task's class, by name."""
    try:
        from robocasa.environments.kitchen.kitchen import REGISTERED_KITCHEN_ENVS
    except ModuleNotFoundError as error:
        raise missing_extra("robocasa", "A kitchen") from error
    return dict(sorted(REGISTERED_KITCHEN_ENVS.items()))


def obstacles() -> list[str]:
    """The problems that keep any kitchen from loading, each with its remedy."""
    from robocasa.models import assets_root
    from robosuite.environments.base import MujocoEnv

    problems = []
    if absent := [name for name in _ASSET_FOLDERS if not any(Path(assets_root, name).glob("*"))]:
        problems.append(
            f"The kitchen assets are missing: {assets_root} has no {', '.join(absent)}. "
            f"{_GET_ASSETS}"
        )
    if "load_model_on_init" not in inspect.signature(MujocoEnv.__init__).parameters:
        problems.append(
            "Kitchens need a newer robosuite than the 1.5.2 release. Install "
            "git+https://github.com/ARISE-Initiative/robosuite into the same environment."
        )
    return problems
