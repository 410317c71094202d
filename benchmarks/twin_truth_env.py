"""A Franka twin with a few more methods, which tell what really happened."""

from __future__ import annotations

import importlib

from robots._shared.simulation.graphics import select_backend
from rpent.rpc.program import Backend, run_service, service_parser


def load(robot: str = "dual_franka") -> Backend:
    select_backend()
    from benchmarks.twin_truth import TrueTabletop, TrueTwin

    server = importlib.import_module(f"robots.{robot}.env_server")
    file = server.BACKENDS.read(None)
    twin = TrueTabletop(file) if robot == "franka" else TrueTwin(file)
    backend: Backend = server.TwinCell(twin, file, task_id=1, seed=0).backend()
    backend.methods = {**backend.methods, **twin.methods()}
    return backend


if __name__ == "__main__":
    parser = service_parser(__doc__)
    parser.add_argument("--robot", choices=["dual_franka", "franka"], default="dual_franka")
    flags = parser.parse_args()
    run_service(flags, lambda: load(flags.robot))
