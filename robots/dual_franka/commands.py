"""The dual Franka's own subcommands."""

import contextlib
from pathlib import Path
from typing import Literal

from robots._shared.cell.names import ARMS
from robots._shared.franka.homing import home


def home_grippers(
    *,
    robot_config: Path,
    arm: Literal["left", "right"] | None = None,
    backend: Literal["franky", "rlinf"] = "franky",
) -> None:
    """Close and open the grippers fully, so that they learn their range. Empty them first.

    A Robotiq needs this after every loss of power. The arms do not move.

    Args:
        robot_config: The robot file of the cell.
        arm: Only this arm's gripper.
        backend: What reaches the grippers.
    """
    from robots._shared.cell.robot_file import RobotFile
    from robots._shared.cell.site import check_arm
    from robots._shared.drivers.link import ArmLink
    from robots.dual_franka.rlinf.rig import Worker

    path = robot_config.expanduser().absolute()
    file = RobotFile.read(path)
    names = [arm] if arm else ARMS
    for name in ARMS if backend == "rlinf" else names:
        check_arm(name, file.robot.by_arm()[name])
    if backend == "rlinf":
        with contextlib.closing(Worker(file, path)) as worker:
            home(names, worker.link_to)
    else:
        home(names, lambda name: ArmLink(name, file, path))
