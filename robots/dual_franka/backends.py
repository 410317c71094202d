"""Opens the rig of a real cell, by the backend that `--backend` names."""

from __future__ import annotations

import contextlib
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rpent.errors import missing_extra

if TYPE_CHECKING:
    from robots._shared.drivers.rig import Rig

BackendName = Literal["twin", "franky", "rlinf"]


def check_files(backend: BackendName, robot_config: Path, calibration_path: Path | None) -> None:
    """Raise `BadInput` if the files do not describe a cell to drive. It opens no device."""
    from robots._shared.calibration.mounts import read_mounts

    check_robot_file(backend, robot_config)
    read_mounts(robot_config, calibration_path)


def check_robot_file(backend: BackendName, robot_config: Path) -> None:
    from robots._shared.cell.robot_file import RobotFile
    from robots._shared.cell.site import check_arms_apart, check_site
    from robots.dual_franka.rlinf.config import cluster_config

    file = RobotFile.read(robot_config)
    check_site(file)
    if backend == "franky":
        check_arms_apart(file)
    if backend == "rlinf":
        cluster_config(file)


def require_drivers() -> None:
    if not all(map(find_spec, ("pyrealsense2", "mujoco", "mink", "franky_sim"))):
        raise missing_extra("hardware", "A real cell")


def open_rig(backend: BackendName, robot_config: Path, calibration_path: Path | None) -> Rig:
    """Connect to every device, and move nothing."""
    check_robot_file(backend, robot_config)
    require_drivers()
    from robots._shared.calibration.mounts import read_mounts
    from robots._shared.cameras.camera_set import CameraSet
    from robots._shared.cell.robot_file import RobotFile
    from robots._shared.drivers.franky_rig import FrankyRig
    from robots._shared.drivers.link import ArmLink
    from robots.dual_franka.rlinf.rig import RlinfRig

    file = RobotFile.read(robot_config)
    cameras = CameraSet(file, read_mounts(robot_config, calibration_path))
    with contextlib.ExitStack() as undo:
        undo.callback(cameras.close)
        if backend == "rlinf":
            rig: Rig = RlinfRig(file, robot_config, cameras)
        else:
            rig = FrankyRig(file, lambda arm: ArmLink(arm, file, robot_config), cameras)
        undo.pop_all()
    return rig
