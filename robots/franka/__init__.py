"""One Franka arm at a table, under a safety layer and judged by an operator."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit


def get_env_spec() -> EnvSpec:
    from robots._shared.franka.declaration import cell_spec
    from robots.franka.commands import home_grippers
    from robots.franka.options import FrankaOptions

    return cell_spec(
        FrankaOptions,
        "One FR3 or Panda and an operator; with no robot file, its MuJoCo twin",
        Path(__file__).with_name("prompt"),
        commands={"home-grippers": home_grippers},
    )


def get_toolkit() -> Toolkit:
    from robots._shared.cell.names import SINGLE_ARM, SINGLE_ARM_CAMERAS
    from robots._shared.franka.declaration import cell_tools
    from robots._shared.tools.setup import describe_franka_setup
    from rpent.toolkit import Toolkit

    return Toolkit(cell_tools(describe_franka_setup), [SINGLE_ARM], SINGLE_ARM_CAMERAS)
