"""The dual Franka's twin with a few more methods, which tell what really happened."""

from __future__ import annotations

from robots._shared.cell.robot_file import RobotFile
from robots._shared.simulation.graphics import select_backend
from robots.dual_franka.env_server import TwinCell
from rpent.rpc.program import Backend, run_service, service_parser


def load() -> Backend:
    select_backend()
    from benchmarks.twin_truth import TrueTwin

    file = RobotFile.read(None)
    twin = TrueTwin(file)
    backend = TwinCell(twin, file, task_id=1, seed=0).backend()
    backend.methods = {**backend.methods, **twin.methods()}
    return backend


if __name__ == "__main__":
    run_service(service_parser(__doc__).parse_args(), load)
