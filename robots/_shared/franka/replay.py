"""Replays recorded actions in a fresh twin, for `rpent verify`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from robots._shared.franka.backends import Backends
from robots._shared.franka.service import TwinService
from robots._shared.franka_twin import require_extra
from robots._shared.simulation.graphics import import_mujoco_without_graphics
from rpent.geometry.vectors import vector
from rpent.rpc.program import Backend, run_service, service_parser


def replay_in_twin(
    backends: Backends,
    service: type[TwinService],
    task: Mapping[str, Any],
    actions: Sequence[Sequence[float]],
) -> dict[str, Any]:
    """`success` is None, since the operator is the judge."""
    file = backends.read(task["robot_config"] and Path(task["robot_config"]))
    robot = service(backends.twin(file), file, task["task_id"], task["seed"]).robot
    states, halts = [robot.state()], set(task["halts"])
    try:
        for count, action in enumerate(actions, 1):
            states.append(robot.act(vector(action)))
            if count in halts:
                (robot.clear_stop if states[-1].stopped else robot.halt)()
    finally:
        robot.guard.close()
    paths = {
        f"{arm}_arm.tcp_pose": [state.arms[arm].pose.position.tolist() for state in states]
        for arm in file.bases()
    }
    versions = robot.info().versions
    return {"success": None, "steps": len(actions), "positions": paths, "versions": versions}


def serve_replay(replay: Callable[..., dict[str, Any]]) -> None:
    def load() -> Backend:
        require_extra()
        import_mujoco_without_graphics()
        return Backend({"verify.replay": replay})

    run_service(service_parser("Replays recorded actions in the Franka twin.").parse_args(), load)
