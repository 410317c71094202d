"""Checks and opens the rig of a Franka cell, by the backend that `--backend` names."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from rpent.errors import missing_extra

if TYPE_CHECKING:
    from robots._shared.calibration.mounts import Mount
    from robots._shared.cameras.camera_set import CameraSet
    from robots._shared.cell.cell_file import CellFile
    from robots._shared.drivers.rig import Rig
    from robots._shared.franka_twin.rig import Twin
    from rpent.spec import Check


class Backends(ABC):
    """A robot's twin and its franky backend. A subclass may add others.

    Every start of the robot imports this, so each method imports what it needs.
    """

    names: tuple[str, ...] = ("twin", "franky")

    @abstractmethod
    def read(self, robot_config: Path | None) -> CellFile:
        """The robot file, or with None the twin's own."""

    @abstractmethod
    def read_mounts(self, robot_config: Path, calibration_path: Path | None) -> dict[str, Mount]:
        """Where the calibration puts each camera."""

    @abstractmethod
    def twin(self, file: CellFile) -> Twin:
        """The cell in MuJoCo. Choose a graphics backend first."""

    def check_files(self, backend: str, robot_config: Path, calibration_path: Path | None) -> None:
        """Raise `BadInput` if the files do not describe a cell to drive. It opens no device."""
        self.check_robot_file(backend, robot_config)
        self.read_mounts(robot_config, calibration_path)

    def check_robot_file(self, backend: str, robot_config: Path) -> None:
        from robots._shared.cell.site import check_site

        check_site(self.read(robot_config))

    def open_rig(
        self,
        backend: str,
        robot_config: Path,
        calibration_path: Path | None,
        *,
        calibrated: bool = True,
    ) -> Rig:
        """Connect to every device, and move nothing."""
        self.check_robot_file(backend, robot_config)
        require_drivers()
        from robots._shared.cameras.camera_set import CameraSet

        mounts = self.read_mounts(robot_config, calibration_path) if calibrated else {}
        cameras = CameraSet(self.read(robot_config), mounts)
        with contextlib.ExitStack() as undo:
            undo.callback(cameras.close)
            rig = self._connect(backend, robot_config, cameras)
            undo.pop_all()
        return rig

    def arm_checks(self, backend: str, robot_config: Path) -> Iterator[Check]:
        """The doctor's lines on the arms and grippers."""
        from robots._shared.drivers.checks import arm_checks
        from robots._shared.drivers.link import ArmLink

        file = self.read(robot_config)
        return arm_checks(file, lambda arm: ArmLink(arm, file, robot_config))

    def _connect(self, backend: str, robot_config: Path, cameras: CameraSet) -> Rig:
        from robots._shared.drivers.franky_rig import FrankyRig
        from robots._shared.drivers.link import ArmLink

        file = self.read(robot_config)
        return FrankyRig(file, lambda arm: ArmLink(arm, file, robot_config), cameras)


def require_drivers() -> None:
    if not all(map(find_spec, ("pyrealsense2", "mujoco", "mink", "franky_sim"))):
        raise missing_extra("hardware", "A real cell")
