"""The dual Franka's backends: the twin, franky and RLinf."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from robots._shared.franka.backends import Backends
from robots._shared.versions import listed
from rpent.errors import RpentError
from rpent.spec import Check

if TYPE_CHECKING:
    from robots._shared.calibration.mounts import Mount
    from robots._shared.cameras.camera_set import CameraSet
    from robots._shared.cell.cell_file import CellFile
    from robots._shared.cell.robot_file import RobotFile
    from robots._shared.drivers.rig import Rig
    from robots._shared.franka_twin.rig import Twin

BackendName = Literal["twin", "franky", "rlinf"]


class DualBackends(Backends):
    """Opens a cell of two arms, which RLinf can drive too."""

    names = get_args(BackendName)

    def read(self, robot_config: Path | None) -> RobotFile:
        from robots._shared.cell.robot_file import RobotFile

        return RobotFile.read(robot_config)

    def read_mounts(self, robot_config: Path, calibration_path: Path | None) -> dict[str, Mount]:
        from robots._shared.calibration.mounts import read_mounts

        return read_mounts(robot_config, calibration_path)

    def twin(self, file: CellFile) -> Twin:
        from robots._shared.franka_twin.rig import Twin

        return Twin(file)

    def check_robot_file(self, backend: str, robot_config: Path) -> None:
        from robots._shared.cell.site import check_arms_apart
        from robots.dual_franka.rlinf.config import cluster_config

        super().check_robot_file(backend, robot_config)
        if backend == "franky":
            check_arms_apart(self.read(robot_config))
        if backend == "rlinf":
            cluster_config(self.read(robot_config))

    def arm_checks(self, backend: str, robot_config: Path) -> Iterator[Check]:
        if backend == "rlinf":
            return _cluster_checks(self.read(robot_config), robot_config)
        return super().arm_checks(backend, robot_config)

    def _connect(self, backend: str, robot_config: Path, cameras: CameraSet) -> Rig:
        from robots.dual_franka.rlinf.rig import RlinfRig

        if backend == "rlinf":
            return RlinfRig(self.read(robot_config), robot_config, cameras)
        return super()._connect(backend, robot_config, cameras)


BACKENDS = DualBackends()
# These three are kept for programs written against release 0.1.0.
check_files, check_robot_file = BACKENDS.check_files, BACKENDS.check_robot_file
open_rig = BACKENDS.open_rig


def _cluster_checks(file: RobotFile, robot_config: Path) -> Iterator[Check]:
    """Check the Ray cluster, and then the arms and grippers through it."""
    from robots._shared.drivers.checks import arm_checks
    from robots.dual_franka.rlinf.rig import Worker

    try:
        worker = Worker(file, robot_config)
    except RpentError as error:
        yield Check("cluster", False, str(error))
        return
    with contextlib.closing(worker):
        yield Check("cluster", True, f"{worker.cluster}; {listed(worker.versions)}")
        yield from arm_checks(file, worker.link_to)
