"""The ARX X5's twin with one more method, which tells where its objects really are."""

from __future__ import annotations

from typing import Any

from robots._shared.simulation.graphics import select_backend
from robots.arx_x5.env_server import TwinEnv
from rpent.rpc.program import Backend, run_service, service_parser


def objects(twin: Any) -> dict[str, dict[str, Any]]:
    """Each object's centre, and MuJoCo's half sizes of it."""
    return {
        name: {"centre": centre.tolist(), "halves": twin.model.geom(name).size.tolist()}
        for name, centre in twin.objects().items()
    }


def load() -> Backend:
    select_backend()
    env = TwinEnv()
    backend = env.backend()
    backend.methods = {**backend.methods, "truth.objects": lambda: objects(env.twin)}
    return backend


if __name__ == "__main__":
    run_service(service_parser(__doc__).parse_args(), load)
