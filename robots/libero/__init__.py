"""LIBERO and LIBERO-PRO: a Franka Panda in MuJoCo, judged by the simulator."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robots.libero.names import ARM, CAMERAS

if TYPE_CHECKING:
    from rpent.demonstration import Demonstration
    from rpent.records.run import Run
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit
    from skills.policy.adapter import PolicyAdapter

# These suites differ from the _swap ones only in layout, wording or looks.
_SAME_GOAL = re.compile(r"^(spatial|object|goal|10)(?:_lan|_object)?(_t\d+)$")
_NEEDS_VLA = (
    "needs a VLA, at --vla-endpoint or from --vla-model-path. Use pick, or move_to and set_gripper."
)


def get_env_spec() -> EnvSpec:
    from robots.libero.doctor import checks
    from robots.libero.instructions import instructions
    from robots.libero.options import LiberoOptions
    from rpent.spec import EnvSpec

    return EnvSpec(
        name="libero",
        summary="LIBERO and LIBERO-PRO, in MuJoCo",
        options=LiberoOptions,
        env_module="robots.libero.env_server",
        prompt_dir=Path(__file__).with_name("prompt"),
        plan_dir=Path(__file__).parent / "flash" / "plans",
        audit_fields=_audit_fields,
        verify_module="robots.libero.verify",
        tasks=instructions,
        doctor=checks,
        diagnoses=True,
        policy_call=lambda instruction: (
            "pi0_doubled",
            {"prompt": instruction, "max_chunks": 2000},
        ),
        demonstration=_demonstration,
        shared_plans=_shared_plans,
    )


def get_toolkit() -> Toolkit:
    from robots.libero.vla import pi0_doubled, pi0_pick
    from rpent.episode.file_tools import FILE_TOOLS
    from rpent.episode.program import run_program
    from rpent.episode.tools import EPISODE_TOOLS
    from rpent.toolkit import Toolkit
    from skills.tools import ARM_TOOLS, PERCEPTION_TOOLS

    return Toolkit(
        [
            *EPISODE_TOOLS,
            *PERCEPTION_TOOLS,
            *ARM_TOOLS,
            pi0_pick,
            pi0_doubled,
            run_program,
            *FILE_TOOLS,
        ],
        arms=[ARM],
        cameras=list(CAMERAS),
        absent={"pi0_pick": _NEEDS_VLA, "pi0_doubled": _NEEDS_VLA},
    )


def get_policy_body() -> type[PolicyAdapter]:
    from robots.libero.vla import LiberoAdapter

    return LiberoAdapter


def _shared_plans(task: str) -> list[str]:
    if (same := _SAME_GOAL.match(task)) is None:
        return []
    swap, standard = same.expand(r"\1_swap\2"), same.expand(r"\1\2")
    return [f"by_words/{swap}", f"by_words/{standard}", swap]


def _demonstration() -> type[Demonstration]:
    from robots.libero.demonstration import LiberoDemonstration

    return LiberoDemonstration


def _audit_fields(run: Run) -> dict[str, Any]:
    family, _, regime = run.task["suite"].removeprefix("libero_").partition("_")
    return {
        "task_id": run.task["task"],
        "family": family,
        "regime": regime or "standard",
        "libero_terminated": run.success,
    }
