"""The service behind `rpent verify`: it replays recorded joint targets in a fresh twin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from robots._shared.simulation.graphics import import_mujoco_without_graphics
from robots.arx_x5.doctor import require_extra
from robots.arx_x5.names import ARMS
from rpent.contracts import NATIVE
from rpent.errors import BadInput
from rpent.geometry.vectors import vector
from rpent.rpc.program import Backend, run_service, service_parser


def replay(task: Mapping[str, Any], actions: Sequence[Sequence[float]]) -> dict[str, Any]:
    from robots.arx_x5.kinematics import Kinematics
    from robots.arx_x5.robot import postures_of
    from robots.arx_x5.twin.plant import Twin

    if task.get("evaluated"):
        raise BadInput("This run was in an evaluator's simulator, which alone knows its outcome.")
    twin, solved, steps = Twin(task["task_id"], task["seed"]), False, 0
    postures = [twin.read()]
    for steps, action in enumerate(actions, 1):
        twin.drive(postures_of(vector(action)))
        postures.append(twin.read())
        solved = solved or (steps <= task["max_episode_steps"] and twin.solved())
        if task["contract"] == NATIVE and (solved or steps == task["max_episode_steps"]):
            break
    pose = Kinematics().pose
    paths = {
        f"{arm}_arm.tcp_pose": [pose(arm, each[arm].joints).position.tolist() for each in postures]
        for arm in ARMS
    }
    return {"success": solved, "steps": steps, "positions": paths, "versions": require_extra()}


def _load() -> Backend:
    require_extra()
    import_mujoco_without_graphics()
    return Backend({"verify.replay": replay})


if __name__ == "__main__":
    run_service(service_parser("Replays recorded actions in the ARX X5 twin.").parse_args(), _load)
