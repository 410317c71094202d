"""The dual Franka's env process: `python -m robots.dual_franka.env_server --task-id N`."""

from robots._shared.franka.service import CellService, TwinService, serve
from robots.dual_franka.backends import BACKENDS
from robots.dual_franka.tasks import TASKS


class Cell(CellService):
    """The env service of two arms."""

    robot_name, tasks = "dual_franka", TASKS


class TwinCell(Cell, TwinService):
    """The same, on the twin."""


def main() -> None:
    serve(BACKENDS, Cell, TwinCell)


if __name__ == "__main__":
    main()
