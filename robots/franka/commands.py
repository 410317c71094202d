"""The single Franka's own subcommands."""

from pathlib import Path

from robots._shared.franka.homing import home
from robots.franka.backends import BACKENDS


def home_grippers(*, robot_config: Path) -> None:
    """Close and open the gripper fully, so that it learns its range. Empty it first.

    A Robotiq needs this after every loss of power. The arm does not move.

    Args:
        robot_config: The robot file of the cell.
    """
    from robots._shared.cell.site import check_arm
    from robots._shared.drivers.link import ArmLink

    path = robot_config.expanduser().absolute()
    file = BACKENDS.read(path)
    [(arm, device)] = file.robot.by_arm().items()
    check_arm(arm, device)
    home([arm], lambda name: ArmLink(name, file, path))
