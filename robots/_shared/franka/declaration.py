"""The parts of a Franka robot's spec and toolkit that do not depend on its number of arms."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robots._shared.franka.doctor import checks
from robots._shared.franka.options import CellOptions
from rpent.spec import EnvSpec

if TYPE_CHECKING:
    from rpent.episode.context import Context
    from rpent.records.run import Run
    from rpent.tool import Tool


def cell_spec(options: type[CellOptions], summary: str, prompt_dir: Path, **more: Any) -> EnvSpec:
    """The spec of a robot whose package has an `env_server` and a `verify` module."""
    name = options.robot_name
    return EnvSpec(
        name=name,
        summary=summary,
        options=options,
        env_module=f"robots.{name}.env_server",
        prompt_dir=prompt_dir,
        audit_fields=_audit_fields,
        verify_module=f"robots.{name}.verify",
        doctor=checks,
        judged_by_operator=True,
        reset_robot=_reset_robot,
        **more,
    )


def cell_tools(
    describe: Tool, handing: Sequence[Tool] = (), policies: Sequence[Tool] = ()
) -> list[Tool]:
    """Every tool in the order of listing. The arguments are the tools that only this robot has."""
    from robots._shared.tools import locating, moving, posture
    from rpent.episode.file_tools import FILE_TOOLS
    from rpent.episode.program import run_program
    from rpent.episode.tools import EPISODE_TOOLS
    from rpent.operator.verdict_tool import request_operator_verdict
    from skills.tools import grasping, measuring, motion, parts, reaching, viewing
    from skills.tools.finding import find

    looking = [describe, measuring.view_camera_meta, viewing.view_zoom]
    finding = [viewing.view_scene, viewing.view_height_map, locating.back_project, locating.segment]
    finding += [locating.point, locating.locate, find]
    carrying = [grasping.pick, *handing, grasping.place]
    carrying += [parts.open_part, parts.close_part, parts.turn_knob]
    carrying += [reaching.grasp, reaching.reach, reaching.check_pose, motion.move_to]
    small = [moving.move_delta, moving.rotate_delta, moving.open_gripper, moving.close_gripper]
    own = [*looking, *finding, *carrying, *small, posture.recover_joint_posture, *policies]
    return [*EPISODE_TOOLS, request_operator_verdict, *own, run_program, *FILE_TOOLS]


def _reset_robot(context: Context) -> str:
    from robots._shared.tools.posture import reset_robot

    return reset_robot(context)


def _audit_fields(run: Run) -> dict[str, Any]:
    kinds = ("verdict", "verdict_cleared")
    said = [event for event in run.all("operator") if event["kind"] in kinds]
    last = said[-1] if said and said[-1]["kind"] == "verdict" else {}
    return {"operator_verdict": last.get("verdict"), "operator_notes": last.get("notes")}
