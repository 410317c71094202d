"""RoboCasa: a Franka Panda on a mobile base, in MuJoCo. The agent is not told of its success."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from robots.robocasa.names import ARM, CAMERAS

if TYPE_CHECKING:
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit
    from skills.policy.adapter import PolicyAdapter

_NEEDS_EXPLORE = "is offered only with --explore. Carry on from here, or call finish."


def get_env_spec() -> EnvSpec:
    from robots.robocasa.doctor import checks, list_tasks
    from robots.robocasa.options import RoboCasaOptions
    from rpent.spec import EnvSpec

    return EnvSpec(
        name="robocasa",
        summary="RoboCasa's mobile manipulator, in MuJoCo",
        options=RoboCasaOptions,
        env_module="robots.robocasa.env_server",
        stack="robocasa",
        prompt_dir=Path(__file__).with_name("prompt"),
        audit_fields=lambda run: {"robocasa_terminated": run.success},
        policy_call=lambda instruction: ("rldx_skill", {}),
        verify_module="robots.robocasa.verify",
        hides_success=True,
        doctor=checks,
        commands={"tasks": list_tasks},
    )


def get_toolkit() -> Toolkit:
    from robots.robocasa.tools import OWN_TOOLS
    from rpent.episode.file_tools import FILE_TOOLS
    from rpent.episode.program import run_program
    from rpent.episode.tools import EPISODE_TOOLS
    from rpent.toolkit import Toolkit
    from skills.tools import ARM_TOOLS, PERCEPTION_TOOLS

    # Of two tools with one name the later wins, so RoboCasa's own replace the shared ones.
    tools = [*EPISODE_TOOLS, *PERCEPTION_TOOLS, *ARM_TOOLS, *OWN_TOOLS, run_program, *FILE_TOOLS]
    return Toolkit(tools, arms=[ARM], cameras=list(CAMERAS), absent={"reset": _NEEDS_EXPLORE})


def get_policy_body() -> type[PolicyAdapter]:
    from robots.robocasa.policy_adapter import RoboCasaAdapter

    return RoboCasaAdapter
