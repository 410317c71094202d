"""What `rpent doctor` checks for the dual Franka."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from robots._shared.checks import attempt, twin_checks
from robots._shared.franka_twin import require_extra
from robots._shared.versions import listed
from robots.dual_franka import backends
from rpent.errors import RpentError
from rpent.spec import Check

if TYPE_CHECKING:
    from robots._shared.cell.robot_file import RobotFile


def checks() -> list[Check]:
    return twin_checks(require_extra)


def cell_checks(
    backend: backends.BackendName, robot_config: Path, calibration_path: Path | None
) -> Iterator[Check]:
    """Check a real cell. No device is tried unless the robot file and the packages pass."""
    from robots._shared.cell.robot_file import RobotFile

    first = [attempt("config", _config, backend, robot_config), attempt("drivers", _drivers)]
    yield from first
    if not all(check.passed for check in first):
        return
    from robots._shared.drivers.checks import arm_checks, camera_checks
    from robots._shared.drivers.link import ArmLink

    file = RobotFile.read(robot_config)
    yield attempt("calibration", _calibration, robot_config, calibration_path)
    if backend == "franky":
        yield from arm_checks(file, lambda arm: ArmLink(arm, file, robot_config))
    if backend == "rlinf":
        yield from _cluster_checks(file, robot_config)
    yield from camera_checks(file)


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


def _config(backend: backends.BackendName, robot_config: Path) -> str:
    backends.check_robot_file(backend, robot_config)
    return f"{robot_config}, for the {backend} backend"


def _drivers() -> str:
    backends.require_drivers()
    return "the hardware extra is installed"


def _calibration(robot_config: Path, calibration_path: Path | None) -> str:
    from robots._shared.calibration.mounts import read_mounts

    places = [
        f"{name} at {mount.pose.position.round(3).tolist()}"
        + (f" on the {mount.arm} hand" if mount.arm else "")
        for name, mount in read_mounts(robot_config, calibration_path).items()
    ]
    return "; ".join(places) or "no camera needs one"
