"""The service behind `rpent verify`: it replays recorded actions in a fresh twin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from robots._shared.cell.names import ARMS
from robots._shared.cell.robot_file import RobotFile
from robots._shared.franka_twin import require_extra
from robots._shared.simulation.graphics import import_mujoco_without_graphics
from robots.dual_franka.env_server import TwinCell
from rpent.geometry.vectors import vector
from rpent.rpc.program import Backend, run_service, service_parser


def replay(task: Mapping[str, Any], actions: Sequence[Sequence[float]]) -> dict[str, Any]:
    """`success` is None, since the operator is the judge."""
    from robots._shared.franka_twin.rig import Twin

    file = RobotFile.read(task["robot_config"] and Path(task["robot_config"]))
    robot = TwinCell(Twin(file), file, task["task_id"], task["seed"]).robot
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
        for arm in ARMS
    }
    versions = robot.info().versions
    return {"success": None, "steps": len(actions), "positions": paths, "versions": versions}


def _load() -> Backend:
    require_extra()
    import_mujoco_without_graphics()
    return Backend({"verify.replay": replay})


if __name__ == "__main__":
    run_service(service_parser("Replays recorded actions in the Franka twin.").parse_args(), _load)
