"""The env worker: a service in RLinf's Python that holds its env, on node 0."""

from __future__ import annotations

from importlib import metadata
from pathlib import Path

from robots.dual_franka.rlinf import missing_environment
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.server import Methods


def _load(robot_config: Path) -> Backend:
    try:
        versions = {name: metadata.version(name) for name in ("rlinf", "ray", "franky-control")}
    except metadata.PackageNotFoundError:
        raise missing_environment() from None
    from robots.dual_franka.rlinf.cluster import check_cluster

    about = {"cluster": check_cluster(), "versions": versions}
    # This import kills ROS's processes, so it comes only after the cluster has passed its check.
    from robots._shared.cell.robot_file import RobotFile
    from robots.dual_franka.rlinf.env import Env

    env = Env(RobotFile.read(robot_config))
    immediate: Methods = {
        "rlinf.about": lambda: about,
        "rlinf.ask": lambda limit_s, *call: env.ask(*call, timeout_s=limit_s),
    }
    return Backend({"rlinf.step": env.step}, immediate, env.close)


def main() -> None:
    parser = service_parser("RLinf's dual Franka env, served over RPC.")
    parser.add_argument("--robot-config", type=Path, required=True)
    flags = parser.parse_args()
    run_service(flags, lambda: _load(flags.robot_config))


if __name__ == "__main__":
    main()
