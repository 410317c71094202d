"""The Franka's env process: `python -m robots.franka.env_server --task-id N`."""

from robots._shared.franka.service import CellService, TwinService, serve
from robots.franka.backends import BACKENDS
from robots.franka.tasks import TASKS


class Cell(CellService):
    """The env service of one arm."""

    robot_name, tasks = "franka", TASKS


class TwinCell(Cell, TwinService):
    """The same, on the twin."""


def main() -> None:
    serve(BACKENDS, Cell, TwinCell)


if __name__ == "__main__":
    main()
