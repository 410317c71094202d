"""A service that lists what RoboCasa's environment has, since the server cannot import it."""

from __future__ import annotations

from typing import Any

from robots._shared.simulation.graphics import select_any_backend
from robots.robocasa.kitchen import kitchen_tasks, obstacles
from robots.robocasa.scene import require_simulator, simulator_versions
from rpent.rpc.program import Backend, run_service, service_parser


def _load() -> Backend:
    require_simulator()
    select_any_backend()
    found: dict[str, Any] = {"versions": simulator_versions(), "tasks": list(kitchen_tasks())}
    found["obstacles"] = obstacles()
    return Backend({"inventory": lambda: found})


if __name__ == "__main__":
    run_service(service_parser("Tells what RoboCasa can run here.").parse_args(), _load)
