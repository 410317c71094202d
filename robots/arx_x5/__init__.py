"""Two ARX X5 arms as RoboDojo sets them up: on a MuJoCo twin, or on an evaluator's simulator."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from robots.arx_x5.names import ARMS, CAMERAS

if TYPE_CHECKING:
    from rpent.plant import Plant
    from rpent.robot import Robot
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit


def get_env_spec() -> EnvSpec:
    from robots.arx_x5.doctor import checks
    from robots.arx_x5.options import ArxOptions
    from rpent.spec import EnvSpec

    return EnvSpec(
        name="arx_x5",
        summary="Two ARX X5 arms with colour cameras, as in RoboDojo; by default their MuJoCo twin",
        options=ArxOptions,
        env_module="robots.arx_x5.env_server",
        prompt_dir=Path(__file__).with_name("prompt"),
        verify_module="robots.arx_x5.verify",
        on_plant=_on_plant,
        doctor=checks,
    )


def get_toolkit() -> Toolkit:
    from robots.arx_x5.tools import move_home
    from rpent.contracts import NATIVE
    from rpent.episode.file_tools import FILE_TOOLS
    from rpent.episode.program import run_program
    from rpent.episode.tools import EPISODE_TOOLS
    from rpent.toolkit import Toolkit
    from skills.tools import ARM_TOOLS, PERCEPTION_TOOLS
    from skills.tools.colour import COLOUR_TOOLS

    everything = [
        *EPISODE_TOOLS,
        *PERCEPTION_TOOLS,
        *ARM_TOOLS,
        move_home,
        run_program,
        *FILE_TOOLS,
    ]
    absent = {tool.name: "is not offered under this observation contract." for tool in everything}
    return Toolkit(
        [*EPISODE_TOOLS, *COLOUR_TOOLS, move_home],
        ARMS,
        CAMERAS,
        absent,
        by_contract={NATIVE: Toolkit(everything, ARMS, CAMERAS)},
    )


def _on_plant(plant: Plant) -> Robot:
    from robots._shared.simulation.graphics import import_mujoco_without_graphics
    from robots.arx_x5.doctor import require_extra

    require_extra()
    import_mujoco_without_graphics()
    from robots.arx_x5.robot import ArxRobot

    return ArxRobot(plant)
