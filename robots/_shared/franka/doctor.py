"""What `rpent doctor` checks for a Franka cell."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from robots._shared.checks import attempt, twin_checks
from robots._shared.franka.backends import Backends, require_drivers
from robots._shared.franka_twin import require_extra
from rpent.spec import Check


def checks() -> list[Check]:
    return twin_checks(require_extra)


def cell_checks(
    backends: Backends, backend: str, robot_config: Path, calibration_path: Path | None
) -> Iterator[Check]:
    """Check a real cell. No device is tried unless the robot file and the packages pass."""
    config = attempt("config", _config, backends, backend, robot_config)
    yield from (first := [config, attempt("drivers", _drivers)])
    if not all(check.passed for check in first):
        return
    from robots._shared.drivers.checks import camera_checks

    yield attempt("calibration", _calibration, backends, robot_config, calibration_path)
    yield from backends.arm_checks(backend, robot_config)
    yield from camera_checks(backends.read(robot_config))


def _config(backends: Backends, backend: str, robot_config: Path) -> str:
    backends.check_robot_file(backend, robot_config)
    return f"{robot_config}, for the {backend} backend"


def _drivers() -> str:
    require_drivers()
    return "the hardware extra is installed"


def _calibration(backends: Backends, robot_config: Path, calibration_path: Path | None) -> str:
    places = [
        f"{name} at {mount.pose.position.round(3).tolist()}"
        + (f" on the {mount.arm} hand" if mount.arm else "")
        for name, mount in backends.read_mounts(robot_config, calibration_path).items()
    ]
    return "; ".join(places) or "no camera needs one"
