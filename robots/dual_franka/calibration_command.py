"""`rpent calibration check`. Kept light, since every start of the robot imports it."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from robots.dual_franka.backends import BackendName
from robots.dual_franka.options import DualFrankaOptions


def check(
    file: Path,
    /,
    *,
    robot_config: Path | None = None,
    backend: BackendName | None = None,
    env_endpoint: str | None = None,
    max_error_mm: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 15.0,
) -> int:
    """Show where a calibration puts each camera and, with a robot attached, how far off that is.

    Nothing moves. It exits with 2 if the file cannot be right, and with 1 if the robot's hands
    do not confirm it.

    Args:
        file: RPent's JSON, a file of easy_handeye 1 or 2, or a folder of them.
        robot_config: Attach to the cell of this robot file.
        backend: What drives that cell. With twin and no robot file, attach to the twin.
        env_endpoint: Attach to this running env server.
        max_error_mm: The largest error that passes.
    """
    from robots.dual_franka import calibration_report as report

    path = file.expanduser()
    report.show_file(path)
    cell = {"robot_config": robot_config, "backend": backend, "env_endpoint": env_endpoint}
    if not any(cell.values()):
        return 0
    options = DualFrankaOptions.model_validate(cell | {"calibration_path": path})
    return 0 if report.show_errors(path, options, max_error_mm) else 1
