"""Two Franka arms at one table, under a safety layer and judged by an operator."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from robots._shared.cell.names import ARMS, CAMERAS

if TYPE_CHECKING:
    from rpent.rl.task import RlTask
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit
    from skills.policy.adapter import PolicyAdapter


def get_env_spec() -> EnvSpec:
    from robots._shared.calibration import commands as calibration
    from robots._shared.franka.declaration import cell_spec
    from robots.dual_franka.commands import home_grippers
    from robots.dual_franka.options import DualFrankaOptions

    return cell_spec(
        DualFrankaOptions,
        "Two Franka arms and an operator; with no robot file, their MuJoCo twin",
        Path(__file__).with_name("prompt"),
        commands={
            "calibration-board": calibration.board,
            "run-calibration": calibration.run,
            "check-calibration": calibration.check,
            "home-grippers": home_grippers,
        },
        rl_tasks=_rl_tasks,
    )


def get_toolkit() -> Toolkit:
    from robots._shared.franka.declaration import cell_tools
    from robots._shared.tools.setup import describe_dual_franka_setup
    from robots.dual_franka import vla_tools as vla
    from rpent.toolkit import Toolkit
    from skills.tools.two_arms import handoff

    policies = [vla.vla_right_grasp, vla.vla_handoff, vla.vla_left_place]
    instead = {"vla_right_grasp": "pick", "vla_handoff": "handoff", "vla_left_place": "place"}
    absent = {
        name: f"needs a VLA, at --vla-endpoint or from --vla-model-path. Use {other}."
        for name, other in instead.items()
    }
    absent["vla_grasp"] = "is now three tools: vla_right_grasp, vla_handoff and vla_left_place."
    tools = cell_tools(describe_dual_franka_setup, [handoff], policies)
    return Toolkit(tools, arms=ARMS, cameras=CAMERAS, absent=absent)


def _rl_tasks() -> list[RlTask]:
    from robots.dual_franka.rl import tasks

    return tasks()


def get_policy_body() -> type[PolicyAdapter]:
    from robots.dual_franka.policy_adapter import FrankaAdapter

    return FrankaAdapter
