"""`rpent calibration`'s commands. Kept light, since every start of a Franka imports them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from robots._shared.franka.options import CellOptions
from rpent.errors import BadInput
from rpent.files.validation import validated
from rpent.registry import load_robot

BackendName = Literal["twin", "franky", "rlinf"]
Millimetres = Annotated[float, Parameter(validator=validators.Number(gt=0))]

# Task 0 caps every move at 2 cm.
_FREE_TASK = 1


def check(
    file: Path,
    /,
    *,
    robot: str = "dual_franka",
    robot_config: Path | None = None,
    backend: BackendName | None = None,
    env_endpoint: str | None = None,
    max_error_mm: Millimetres = 15.0,
) -> int:
    """Show where a calibration puts each camera and, with a robot attached, how far off that is.

    Nothing moves. It exits with 2 if the file cannot be right, and with 1 if the robot's hands
    do not confirm it.

    Args:
        file: RPent's JSON, MoveIt's launch file, a file of easy_handeye 1 or 2, or a folder of
            those.
        robot: franka or dual_franka.
        robot_config: Attach to the cell of this robot file.
        backend: What drives that cell. With twin and no robot file, attach to the twin.
        env_endpoint: Attach to this running env server.
        max_error_mm: The largest error that passes.
    """
    from robots._shared.calibration import report

    path = file.expanduser()
    cell = {"robot_config": robot_config, "backend": backend, "env_endpoint": env_endpoint}
    options = _options(robot, **cell, calibration_path=path)
    report.show_file(path)
    if not any(cell.values()):
        return 0
    return 0 if report.show_errors(path, options, max_error_mm) else 1


def board(out: Path = Path("calibration_board.pdf"), /) -> None:
    """Save the ChArUco board that `run` needs, as a page to print on A4 or Letter.

    Args:
        out: The PDF to write.
    """
    from robots._shared.calibration.procedure import save_board

    save_board(out.expanduser())
    print(f"Saved {out}. Print it at 100 %, measure a row, and glue it to a flat, stiff plate.")


def run(
    camera: str,
    /,
    *,
    robot: str = "dual_franka",
    robot_config: Path | None = None,
    backend: BackendName | None = None,
    env_endpoint: str | None = None,
    arm: str | None = None,
    square_mm: Annotated[float, Parameter(validator=validators.Number(gte=10, lte=100))] = 35.0,
    out: Path | None = None,
    overwrite: bool = False,
    max_error_mm: Millimetres = 5.0,
) -> int:
    """Calibrate one camera: move the arm through poses before the board, solve, and save.

    A real arm moves only once you enable it. It exits with 1, and saves nothing, if the error is
    too large.

    Args:
        camera: external or wrist; with two arms, d455, base, left_wrist or right_wrist.
        robot: franka or dual_franka.
        robot_config: The robot file of a real cell. Without it, the twin runs.
        backend: What drives that cell.
        env_endpoint: Use this running env server, on task 1.
        arm: Which of two arms holds the board before a fixed camera.
        square_mm: The side of one square as it was printed.
        out: A .yaml or .json file. Default: the one that a run reads, or for the twin
            twin_CAMERA.yaml.
        overwrite: Replace this camera's calibration in that file, and keep a copy of the file.
        max_error_mm: The largest error that is saved.
    """
    from robots._shared.calibration.board import Board
    from robots._shared.calibration.procedure import Procedure

    cell = {"robot_config": robot_config, "backend": backend, "env_endpoint": env_endpoint}
    options = _options(robot, **cell, task_id=_FREE_TASK)
    procedure = Procedure(options, camera, arm, Board(square_mm / 1000))
    return 0 if procedure.run(out and out.expanduser(), max_error_mm, overwrite=overwrite) else 1


def _options(robot: str, **flags: Any) -> CellOptions:
    model = load_robot(robot).get_env_spec().options
    if not issubclass(model, CellOptions):
        raise BadInput(f"--robot {robot} has no cameras to calibrate. Give franka or dual_franka.")
    return validated(model, flags, f"--robot {robot}")
