"""The dual Franka's own subcommands."""

import contextlib
from pathlib import Path
from typing import Literal

from robots.dual_franka import ARMS
from rpent.errors import Fault


def home_grippers(*, robot_config: Path, arm: Literal["left", "right"] | None = None) -> None:
    """Close and open the grippers fully, so that they learn their range. Empty them first.

    A Robotiq needs this after every loss of power. The arms do not move.

    Args:
        robot_config: The robot file of the cell.
        arm: Only this arm's gripper.
    """
    from robots.dual_franka.hardware.link import ArmLink
    from robots.dual_franka.hardware.site import check_arm
    from robots.dual_franka.robot_file import RobotFile

    path = robot_config.expanduser().absolute()
    file = RobotFile.read(path)
    for name in [arm] if arm else ARMS:
        check_arm(name, file.robot.by_arm()[name])
        with contextlib.closing(ArmLink(name, file, path)) as link:
            report = link.home()
        if report.gripper_fault:
            raise Fault(report.gripper_fault)
        print(f"The {name} gripper is homed, and opens to {report.max_opening:.3f} m.")
