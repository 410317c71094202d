"""The tool that describes the cell."""

from dataclasses import asdict
from typing import Any

from rpent.episode.context import Context
from rpent.tool import tool


def cell_setup(context: Context) -> dict[str, Any]:
    """The cell's setup, from the env process, which may be remote and have its own robot file."""
    scratch = context.episode.scratch
    if "franka/setup" not in scratch:
        scratch["franka/setup"] = context.episode.robot.rpc.call("franka.setup")
    return dict(scratch["franka/setup"])


@tool()
def describe_dual_franka_setup(context: Context) -> dict[str, Any]:
    """Give the task, the frames, each arm's workspace, the cameras and the limits in force.

    Poses are [x, y, z, qx, qy, qz, qw] in right_base. Nothing moves.
    """
    info, setup = context.info, cell_setup(context)
    if instruction := context.episode.options.own_instruction:
        setup["task"] = {"name": "own_instruction", "instruction": instruction}
    return {
        "coordinate_frame": context.state.shown["coordinate_frame"],
        **setup,
        "workspace": {name: {"min": arm.low, "max": arm.high} for name, arm in info.arms.items()},
        "cameras": info.cameras,
        "inline_cameras": info.inline_cameras,
        "control_step_s": info.tick_s,
        "safety": asdict(context.episode.operator.safety()),
    }


describe_franka_setup = describe_dual_franka_setup.variant(
    "describe_franka_setup",
    "Give the task, the arm's workspace, the cameras and the limits in force.\n\n"
    "Poses are [x, y, z, qx, qy, qz, qw] in the arm's base frame. Nothing moves.",
)
