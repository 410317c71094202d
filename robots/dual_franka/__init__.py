"""Two Franka arms at one table, under a safety layer and judged by an operator."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from robots._shared.cell.names import ARMS, CAMERAS

if TYPE_CHECKING:
    from rpent.episode.context import Context
    from rpent.records.run import Run
    from rpent.rl.task import RlTask
    from rpent.spec import EnvSpec
    from rpent.toolkit import Toolkit
    from skills.policy.adapter import PolicyAdapter


def get_env_spec() -> EnvSpec:
    from robots.dual_franka.calibration_command import check
    from robots.dual_franka.commands import home_grippers
    from robots.dual_franka.doctor import checks
    from robots.dual_franka.options import DualFrankaOptions
    from rpent.spec import EnvSpec

    return EnvSpec(
        name="dual_franka",
        summary="Two Franka arms and an operator; with no robot file, their MuJoCo twin",
        options=DualFrankaOptions,
        env_module="robots.dual_franka.env_server",
        prompt_dir=Path(__file__).with_name("prompt"),
        audit_fields=_audit_fields,
        verify_module="robots.dual_franka.verify",
        doctor=checks,
        commands={"check-calibration": check, "home-grippers": home_grippers},
        judged_by_operator=True,
        reset_robot=_reset_robot,
        rl_tasks=_rl_tasks,
    )


def get_toolkit() -> Toolkit:
    from robots._shared.tools import locating, moving, posture, setup
    from robots.dual_franka import vla_tools as vla
    from rpent.episode.file_tools import FILE_TOOLS
    from rpent.episode.program import run_program
    from rpent.episode.tools import EPISODE_TOOLS
    from rpent.operator.verdict_tool import request_operator_verdict
    from rpent.toolkit import Toolkit
    from skills.tools import grasping, measuring, motion, parts, reaching, two_arms, viewing

    looking = [setup.describe_dual_franka_setup, measuring.view_camera_meta, viewing.view_zoom]
    finding = [viewing.view_scene, viewing.view_height_map, locating.back_project, locating.segment]
    finding += [locating.point, locating.locate]
    carrying = [grasping.pick, two_arms.handoff, grasping.place]
    carrying += [parts.open_part, parts.close_part, parts.turn_knob]
    carrying += [reaching.grasp, reaching.reach, reaching.check_pose, motion.move_to]
    small = [moving.move_delta, moving.rotate_delta, moving.open_gripper, moving.close_gripper]
    own = [*looking, *finding, *carrying, *small, posture.recover_joint_posture]
    own += [vla.vla_right_grasp, vla.vla_handoff, vla.vla_left_place]
    instead = {"vla_right_grasp": "pick", "vla_handoff": "handoff", "vla_left_place": "place"}
    absent = {
        name: f"needs a VLA, at --vla-endpoint or from --vla-model-path. Use {other}."
        for name, other in instead.items()
    }
    absent["vla_grasp"] = "is now three tools: vla_right_grasp, vla_handoff and vla_left_place."
    return Toolkit(
        [*EPISODE_TOOLS, request_operator_verdict, *own, run_program, *FILE_TOOLS],
        arms=ARMS,
        cameras=CAMERAS,
        absent=absent,
    )


def _reset_robot(context: Context) -> str:
    from robots._shared.tools.posture import reset_robot

    return reset_robot(context)


def _rl_tasks() -> list[RlTask]:
    from robots.dual_franka.rl import tasks

    return tasks()


def get_policy_body() -> type[PolicyAdapter]:
    from robots.dual_franka.policy_adapter import FrankaAdapter

    return FrankaAdapter


def _audit_fields(run: Run) -> dict[str, Any]:
    kinds = ("verdict", "verdict_cleared")
    said = [event for event in run.all("operator") if event["kind"] in kinds]
    last = said[-1] if said and said[-1]["kind"] == "verdict" else {}
    return {"operator_verdict": last.get("verdict"), "operator_notes": last.get("notes")}
